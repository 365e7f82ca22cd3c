#include "devices.h"

#include "common/draw.h"
#include "common/layout.h"
#include "core/report.h"
#include "core/survey.h"

#include <stdlib.h>

enum { MIB = 1024 * 1024 };

struct listing {
    struct text text;
    struct node node;
};

static const char *compute_mode(const struct gpu *gpu)
{
    return gpu->compute_mode == COMPUTE_DEFAULT      ? "default"
           : gpu->compute_mode == COMPUTE_PROHIBITED ? "prohibited"
                                                     : "exclusive";
}

static const char *mig_state(const struct gpu *gpu)
{
    return gpu->is_instance ? "instance" : gpu->in_mig_mode ? "on" : "off";
}

static const char *numa_nodes(const struct listing *listing, const struct gpu *gpu)
{
    if (!listing->node.topology)
        return NULL;
    struct span span = topology_span(listing->node.topology, (struct gpu_group){&gpu, 1});
    struct number_set nodes = {0};
    for (int core = span.first; core < span.first + span.count; core++)
        number_set_add(listing->text.arena, &nodes, listing->node.topology->cores[core].numa);
    number_set_sort(&nodes);
    return number_set_format(listing->text.arena, &nodes);
}

/* NULL if the job may use it. */
static const char *why_unusable(const struct node *node, const struct gpu *gpu)
{
    const struct gpu *member = NULL;
    if (gpu->in_mig_mode)
        return "only through its instances";
    if (gpu->compute_mode == COMPUTE_PROHIBITED)
        return "prohibited";
    if (!gpu_list_find_uuid(&node->set.granted, gpu_identity(gpu), &member))
        return "outside " VISIBLE_VARIABLE;
    return gpu_group_holds(node->groups.usable, member) ? NULL : "outside 'devices'";
}

static void add_json(struct listing *listing)
{
    struct text *text = &listing->text;
    const struct node *node = &listing->node;
    text_add(text, "{\"host\":");
    text_json(text, node->names.host);
    text_add(text, ",\"gpus\":[");
    for (int i = 0; i < node->set.node.count; i++) {
        const struct gpu *gpu = &node->set.node.items[i];
        text_add(text, i ? ",{" : "{");
        report_json_gpu(text, gpu);
        text_add(text, ",\"memory_mib\":");
        text_json_number(text, gpu->memory ? (long long)(gpu->memory / MIB) : UNKNOWN);
        text_printf(text, ",\"compute_mode\":\"%s\",\"mig\":\"%s\",\"numa\":", compute_mode(gpu),
                    mig_state(gpu));
        text_json(text, numa_nodes(listing, gpu));
        text_printf(text, ",\"usable\":%s}", why_unusable(node, gpu) ? "false" : "true");
    }
    text_add(text, "],\"reason\":");
    text_json(text, node->set.granted.count ? NULL : gpu_set_why_empty(&node->set, &node->driver));
    text_add(text, "}\n");
}

static void add_gpu(struct listing *listing, const struct gpu *gpu)
{
    struct text *text = &listing->text;
    const char *unusable = why_unusable(&listing->node, gpu), *numa = numa_nodes(listing, gpu);
    text_printf(text, "%s %-2d %s", gpu->is_instance ? "MIG" : "GPU", gpu->index,
                gpu->name ? gpu->name : "(no name)");
    if (gpu->memory)
        text_printf(text, ", %llu MiB", gpu->memory / MIB);
    text_printf(text, ": %s%s\n       %s  %s\n       compute mode %s, MIG %s, NUMA node %s\n",
                unusable ? "not usable, " : "usable", unusable ? unusable : "", gpu_identity(gpu),
                gpu->pci ? gpu->pci : "", compute_mode(gpu), mig_state(gpu),
                numa ? numa : "unknown");
}

static void add_text(struct listing *listing)
{
    struct text *text = &listing->text;
    const struct node *node = &listing->node;
    layout_wrap(text, "", "  ",
                node->set.granted.count
                    ? arena_printf(text->arena, "%s: the job may use %d CUDA device%s",
                                   node->names.host, node->groups.usable.count,
                                   node->groups.usable.count > 1 ? "s" : "")
                    : arena_printf(text->arena, "%s has no CUDA device%s: %s", node->names.host,
                                   node->set.node.count ? " for this job" : "",
                                   gpu_set_why_empty(&node->set, &node->driver)));
    for (int i = 0; i < node->set.node.count; i++)
        add_gpu(listing, &node->set.node.items[i]);
    if (listing->node.topology) {
        text_add(text, "\n");
        draw_node(text, listing->node.topology, &node->set.node, NULL, 0);
    }
}

int command_devices(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct diagnostics diagnostics = {0};
    struct listing listing = {.text = text_new(arena),
                              .node.names.host = process_names_host(arena)};
    struct node *node = &listing.node;
    struct settings *settings = &node->config.settings;
    config_load(arena, &node->config, &invocation->sources, &node->names, &diagnostics);
    if (rank_detect(arena, settings_name(settings, KEY_LOCAL_RANK_VAR), &diagnostics).local > 0)
        return 0;

    survey_node(arena, node,
                &(struct survey){.visible = getenv(VISIBLE_VARIABLE),
                                 .rank = &NO_RANK,
                                 .library_directory = invocation->sources.library_directory,
                                 .nvml_extras = NVML_MEMORY,
                                 .only_lists = true,
                                 .wants_topology = true},
                &diagnostics);

    /* This is where users look up what to write, so it answers despite a bad setting. */
    diagnostics_forgive(&diagnostics);
    command_deliver(invocation, &diagnostics, NULL);
    (invocation->options[OPTION_JSON] ? add_json : add_text)(&listing);
    command_print(invocation, &listing.text);
    return 0;
}
