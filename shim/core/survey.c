#include "survey.h"

/* An MPS daemon may serve only some of the GPUs that NVML lists, and only the driver knows which.
 */
static bool leaves_the_list_to_mps(struct arena *arena, const struct node *node,
                                   const struct rank *rank, struct diagnostics *diagnostics)
{
    const struct settings *settings = &node->config.settings;
    return node->set.source == SET_NODE && node->set.under_mps && node->set.usable.count &&
           node->groups.policy != POLICY_MAP && settings->of[KEY_DEVICES].word == WORD_DEFAULT &&
           policy_method(arena, settings, &node->set, &node->groups, rank, diagnostics) ==
               METHOD_SELECT;
}

static bool must_ask_driver(struct arena *arena, const struct node *node,
                            const struct survey *survey, struct diagnostics *diagnostics)
{
    if (survey->other_gpus || node->set.source == SET_NO_DRIVER)
        return false;
    if (survey->only_lists)
        return !node->set.node_is_known;
    return (node->set.source == SET_DRIVER ||
            leaves_the_list_to_mps(arena, node, survey->rank, diagnostics)) &&
           (survey->is_for_all_ranks ||
            !policy_apply(arena, &node->groups, survey->rank, NULL).is_cpu_only);
}

static bool find_gpus(struct arena *arena, struct node *node, const struct survey *survey,
                      struct diagnostics *diagnostics)
{
    const struct settings *settings = &node->config.settings;
    if (survey->other_gpus) {
        node->set = gpu_set_build(arena, survey->visible, survey->other_gpus, false, diagnostics);
    } else {
        driver_open(arena, &node->driver, diagnostics);
        node->set = gpu_set_discover(arena, survey->visible, &node->driver, survey->nvml_extras,
                                     diagnostics);
    }
    bool fits =
        gpu_groups_build(arena, &node->groups, settings, &node->set, survey->rank, diagnostics);
    if ((!fits && !survey->only_lists) || !must_ask_driver(arena, node, survey, diagnostics))
        return fits;
    gpu_set_ask_driver(arena, &node->set, &node->driver, diagnostics);
    return gpu_groups_build(arena, &node->groups, settings, &node->set, survey->rank, diagnostics);
}

static const struct topology *find_topology(struct arena *arena, const struct node *node,
                                            const struct survey *survey,
                                            struct diagnostics *failure)
{
    if (survey->other_gpus) {
        if (!survey->other_topology)
            diagnostics_fail(failure, "no-locality", "--gpus does not say how the node is wired",
                             "use --topology");
        return survey->other_topology;
    }
    if (!node->set.usable.count && !(survey->only_lists && node->set.node.count))
        return NULL;
    if (node->set.source == SET_INHERITED && !node->set.node_is_known) {
        diagnostics_fail(failure, "no-locality", "without NVML a GPU's PCI address is unknown",
                         "install libnvidia-ml.so.1");
        return NULL;
    }
    bool wants_nics =
        survey->wants_topology || node->config.settings.of[KEY_NIC].word != LOCALITY_KEEP;
    return topology_load(arena, survey->library_directory, NULL, wants_nics, failure);
}

void survey_node(struct arena *arena, struct node *node, const struct survey *survey,
                 struct diagnostics *diagnostics)
{
    const struct settings *settings = &node->config.settings;
    if (!find_gpus(arena, node, survey, diagnostics) && !survey->only_lists)
        return;
    enum key needed_by =
        survey->only_lists ? KEY_COUNT : locality_needed_by(settings, &node->groups);
    struct diagnostics failure = {0};
    if (needed_by != KEY_COUNT || survey->wants_topology || survey->other_topology)
        node->topology = find_topology(arena, node, survey, &failure);
    if (needed_by != KEY_COUNT && diagnostics_failed(&failure))
        diagnostics_warn(diagnostics, SCOPE_NODE, "no-locality",
                         arena_printf(arena, "%s: locality is unavailable: %s",
                                      settings_cite(arena, settings, needed_by),
                                      failure.error.cause),
                         failure.error.cure);
    diagnostics_free(&failure);
    if (!survey->only_lists)
        locality_build(arena, &node->locality, node->set.usable.count ? node->topology : NULL,
                       settings, &node->groups, survey->rank, diagnostics);
}
