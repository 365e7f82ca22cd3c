#include "topology.h"

#include "environment.h"
#include "file.h"
#include "loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#define QUOTED(name) #name
#define NAME_OF(macro) QUOTED(macro)

static char **hwloc_environment(struct arena *arena)
{
    /* The GPU components would start the driver before the mask; the x86 one would move this thread
     * to every CPU in turn. */
    struct changes changes = {.arena = arena};
    changes_set(&changes, "HWLOC_COMPONENTS", "-cuda,-nvml,-opencl,-gl,-rsmi,-levelzero,-pci,-x86");
    changes_set(&changes, "HWLOC_PLUGINS_PATH", "/dev/null");
    changes_set(&changes, "HWLOC_HIDE_ERRORS", "2");
    changes_set(&changes, "HWLOC_XMLFILE", NULL);
    return changes_preview(&changes);
}

const char *topology_damage_message(struct arena *arena, const char *xml)
{
    return arena_printf(
        arena,
        "the topology %s is damaged or not hwloc's XML; record it again with 'lstopo FILE.xml'",
        text_quote(arena, xml));
}

static const char *explain_xml(struct arena *arena, const char *xml)
{
    enum { LARGEST_RECORDING = 64 * 1024 * 1024 };
    struct text content = text_new(arena);
    int error = file_read(xml, LARGEST_RECORDING, &content), major = 0;
    if (error)
        return arena_printf(arena,
                            "cannot read the topology %s: %s; record one with 'lstopo FILE.xml'",
                            text_quote(arena, xml), strerror(error));
    const char *version = strstr(content.data, "<topology version=\"");
    version = version ? strchr(version, '"') + 1 : "";
    if (text_take_number(&version, &major) && major > 2)
        return arena_printf(arena,
                            "the topology %s is in hwloc's format %d, which is too new; record it "
                            "with 'lstopo --export-xml-flags v2 FILE.xml'",
                            text_quote(arena, xml), major);
    return topology_damage_message(arena, xml);
}

const struct topology *topology_load(struct arena *arena, const char *library_directory,
                                     const char *xml, bool wants_nics, const char **problem)
{
    /* In a namespace of its own, this hwloc neither meets the program's nor stands in for one that
     * the program loads later under the same soname. */
    const char *path = arena_printf(arena, "%s/" TOPOLOGY_MODULE, library_directory);
    void *module = dlmopen(LM_ID_NEWLM, path, RTLD_LAZY | RTLD_LOCAL);
    topology_reader *read =
        module ? (topology_reader *)loader_symbol(module, NAME_OF(TOPOLOGY_READER)) : NULL;
    if (!read) {
        *problem = arena_printf(arena,
                                "the locality module does not load (%s); install hwloc 2 with its "
                                "headers, then build and install gpuaffinity again",
                                dlerror());
        return NULL;
    }

    struct topology_request request = {xml ? xml : environment_get("HWLOC_XMLFILE"), wants_nics,
                                       hwloc_environment(arena), arena, arena_alloc};
    struct topology *topology = arena_alloc(arena, 1, sizeof *topology);
    int error = read(&request, topology);
    dlclose(module);
    if (!error)
        return topology;
    *problem = request.xml
                   ? explain_xml(arena, request.xml)
                   : arena_printf(arena, "hwloc cannot read this node: %s; try lstopo on it",
                                  strerror(error));
    return NULL;
}
