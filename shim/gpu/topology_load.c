#include "topology.h"

#include "util/environment.h"
#include "util/file.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

static char **hwloc_environment(struct arena *arena)
{
    /* The GPU components would start the driver before the mask; the x86 one would move this thread
     * to every CPU in turn. */
    struct env_changes changes = {.arena = arena};
    env_changes_set(&changes, "HWLOC_COMPONENTS",
                    "-cuda,-nvml,-opencl,-gl,-rsmi,-levelzero,-pci,-x86");
    env_changes_set(&changes, "HWLOC_PLUGINS_PATH", "/dev/null");
    env_changes_set(&changes, "HWLOC_HIDE_ERRORS", "2");
    env_changes_set(&changes, "HWLOC_XMLFILE", NULL);
    return env_changes_preview(&changes);
}

void topology_fail_as_damaged(struct arena *arena, const char *xml, struct diagnostics *diagnostics)
{
    diagnostics_fail(diagnostics, "bad-topology",
                     arena_printf(arena, "the topology %s is damaged or not hwloc's XML",
                                  text_quote(arena, xml)),
                     "record it again with 'lstopo FILE.xml'");
}

/* Read here, since hwloc would wait for ever on a pipe. Only `plan` can afford to wait a while. */
static bool read_xml(const char *xml, bool may_wait, struct text *content,
                     struct diagnostics *diagnostics)
{
    enum { LARGEST_RECORDING = 64 * 1024 * 1024, PATIENCE_MS = 5000 };
    struct arena *arena = content->arena;
    int error = file_read_patiently(xml, LARGEST_RECORDING, may_wait ? PATIENCE_MS : 0, content);
    return !error ||
           diagnostics_fail(diagnostics, "bad-topology",
                            arena_printf(arena, "cannot read the topology %s: %s",
                                         text_quote(arena, xml),
                                         error == ESPIPE ? "it is a pipe" : strerror(error)),
                            "record one with 'lstopo FILE.xml'");
}

static void explain_xml(struct arena *arena, const char *xml, const char *content,
                        struct diagnostics *diagnostics)
{
    int major = 0;
    const char *version = strstr(content, "<topology version=\"");
    version = version ? strchr(version, '"') + 1 : "";
    if (text_take_number(&version, &major) && major > 2)
        diagnostics_fail(diagnostics, "bad-topology",
                         arena_printf(arena,
                                      "the topology %s is in hwloc's format %d, which is too new",
                                      text_quote(arena, xml), major),
                         "record it with 'lstopo --export-xml-flags v2 FILE.xml'");
    else
        topology_fail_as_damaged(arena, xml, diagnostics);
}

const struct topology *topology_load(struct arena *arena, const char *library_directory,
                                     const char *xml, bool wants_nics,
                                     struct diagnostics *diagnostics)
{
    const char *recording = xml ? xml : environment_get("HWLOC_XMLFILE");
    struct text content = text_new(arena);
    if (recording && !read_xml(recording, xml != NULL, &content, diagnostics))
        return NULL;

    /* In a namespace of its own, this hwloc neither meets the program's nor stands in for one that
     * the program loads later under the same soname. */
    const char *path = arena_printf(arena, "%s/" TOPOLOGY_MODULE, library_directory);
    void *module = dlmopen(LM_ID_NEWLM, path, RTLD_LAZY | RTLD_LOCAL);
    topology_reader *read =
        module ? (topology_reader *)loader_symbol(module, LOADER_NAME_OF(TOPOLOGY_READER)) : NULL;
    if (!read) {
        diagnostics_fail(
            diagnostics, "no-locality",
            arena_printf(arena, "the locality module does not load (%s)", dlerror()),
            "install hwloc 2 with its headers, then build and install gpuaffinity again");
        return NULL;
    }

    struct topology_request request = {
        recording ? content.data : NULL, content.length, wants_nics, !xml,
        hwloc_environment(arena),        arena,          arena_alloc};
    struct topology *topology = arena_alloc(arena, 1, sizeof *topology);
    int error = read(&request, topology);
    dlclose(module);
    if (!error)
        return topology;
    if (request.xml)
        explain_xml(arena, recording, content.data, diagnostics);
    else
        diagnostics_fail(diagnostics, "no-locality",
                         arena_printf(arena, "hwloc cannot read this node: %s", strerror(error)),
                         "try lstopo on it");
    return NULL;
}
