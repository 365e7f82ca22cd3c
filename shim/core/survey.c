#include "survey.h"

#include "ensemble_list.h"
#include "mps/daemon.h"
#include "util/helper.h"
#include "util/text.h"

#include <limits.h>
#include <stdlib.h>

/* An MPS daemon may serve only some of the GPUs that NVML lists, and numbers them in its own way.
 * Only a client can find out which. False if none could be asked. */
static bool keep_served_gpus(struct arena *arena, struct node *node, const struct survey *survey)
{
    const char *command = helper_find(arena, survey->library_directory), *list = survey->visible;
    for (int i = 0; i < node->set.granted.count; i++)
        if (node->set.granted.items[i].is_instance) /* which the driver names by their GPU */
            return false;
    if (!node->set.granted.count && node->set.source != SET_DRIVER)
        return false;
    struct string_list served = mps_served_gpus(arena, command, list);
    if (!served.count && list && !survey->keeps_whole_list) /* it counts on the node's numbers */
        served = mps_served_gpus(arena, command, list = NULL);
    if (served.count)
        gpu_set_keep_served(arena, &node->set, &served, list);
    return served.count;
}

/* Only a started driver tells its order, so another process asks. Numbers in settings count in PCI
 * order, and so does a mask that was asked for. */
static void learn_order(struct arena *arena, struct node *node, const struct survey *survey)
{
    const struct value *of = node->config.settings.of;
    struct string_list uuids =
        mps_served_gpus(arena, helper_find(arena, survey->library_directory), NULL);
    gpu_set_renumber(arena, &node->set, survey->visible, &uuids,
                     !survey->only_lists && !of[KEY_MAP].text &&
                         of[KEY_DEVICES].word == WORD_DEFAULT &&
                         of[KEY_METHOD].word != METHOD_MASK);
}

/* Where no other client can be asked, this process finds out by starting the driver. */
static bool leaves_the_list_to_mps(struct arena *arena, const struct node *node,
                                   const struct rank *rank, struct diagnostics *diagnostics)
{
    const struct settings *settings = &node->config.settings;
    return node->set.source == SET_NODE && node->set.under_mps && node->set.granted.count &&
           !node->set.served_is_known && node->groups.policy != POLICY_MAP &&
           settings->of[KEY_DEVICES].word == WORD_DEFAULT &&
           policy_method(arena, settings, &node->set, &node->groups, rank, diagnostics) ==
               METHOD_SELECT;
}

static bool must_ask_driver(struct arena *arena, const struct node *node,
                            const struct survey *survey, struct diagnostics *diagnostics)
{
    if (survey->other_gpus || survey->spares_driver || node->set.source == SET_NO_DRIVER)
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
        node->set = gpu_set_discover(
            arena, survey->visible, &node->driver,
            survey->nvml_extras |
                (settings->of[KEY_GPU_MEMORY].word != LIMIT_NONE ? NVML_MEMORY : 0) |
                (settings_want_report(settings) || survey->is_for_all_ranks ? NVML_VERSION : 0),
            !survey->ignores_mps && mps_daemon_answers(mps_directory()), diagnostics);
        if (gpu_set_has_unknown_order(&node->set) && !survey->ignores_mps)
            learn_order(arena, node, survey);
        node->set.daemon_is_ours = ensemble_is_around();
        node->set.served_is_known = node->set.under_mps && keep_served_gpus(arena, node, survey);
    }
    enum list_sharing sharing =
        survey->keeps_whole_list ? SHARED_BY_NONE
        : node->set.source != SET_INHERITED
            ? SHARED_BY_ALL
            : list_sharing_of(arena, survey->rank, survey->visible, node->set.granted.count,
                              node->set.node.count);
    bool fits = gpu_groups_build(arena, &node->groups, settings, &node->set, survey->rank, sharing,
                                 diagnostics);
    if ((!fits && !survey->only_lists) || !must_ask_driver(arena, node, survey, diagnostics))
        return fits;
    gpu_set_ask_driver(arena, &node->set, &node->driver, diagnostics);
    return gpu_groups_build(arena, &node->groups, settings, &node->set, survey->rank, sharing,
                            diagnostics);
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
    if (!node->set.granted.count && !(survey->only_lists && node->set.node.count))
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

static void check_gpu_memory(struct arena *arena, struct node *node, const struct survey *survey,
                             struct diagnostics *diagnostics)
{
    struct settings *settings = &node->config.settings;
    long long most = 0;
    for (int i = 0; i < node->groups.count; i++) {
        long long least = node->groups.items[i].count ? LLONG_MAX : 0;
        for (int j = 0; j < node->groups.items[i].count; j++) {
            long long mib = (long long)(node->groups.items[i].gpus[j]->memory >> 20);
            least = mib < least ? mib : least;
        }
        most = least > most ? least : most;
    }
    if (!most && node->set.granted.count && settings->of[KEY_GPU_MEMORY].word != LIMIT_NONE &&
        !survey->other_gpus)
        diagnostics_advise(
            diagnostics, SCOPE_SOME_RANKS, "memory-unknown",
            arena_printf(
                arena, "%s: NVML does not tell these GPUs' memory, so each takes one run at a time",
                settings_cite(arena, settings, KEY_GPU_MEMORY)),
            (struct cure){.advice = "use max-per-gpu with gpu-memory = none"});
    if (most && most < settings_gpu_mib(settings) &&
        settings_skip_or_fail(arena, settings, KEY_GPU_MEMORY, "no GPU of this job has that much",
                              arena_printf(arena, "ask for %lldM at most", most), diagnostics))
        settings->of[KEY_GPU_MEMORY] = (struct value){0};
}

void survey_node(struct arena *arena, struct node *node, const struct survey *survey,
                 struct diagnostics *diagnostics)
{
    const struct settings *settings = &node->config.settings;
    if (!find_gpus(arena, node, survey, diagnostics) && !survey->only_lists)
        return;
    if (!survey->only_lists && node->set.granted.count)
        check_gpu_memory(arena, node, survey, diagnostics);
    gpu_groups_add_cpu_ranks(arena, &node->groups, survey->cpu_peers);
    /* A site's `strict` is meant for its GPU nodes. */
    if (!node->set.granted.count && settings->of[KEY_STRICT].origin.layer == LAYER_SITE)
        node->config.settings.of[KEY_STRICT] = (struct value){0};
    enum key needed_by =
        survey->only_lists ? KEY_COUNT : locality_needed_by(settings, &node->groups);
    struct diagnostics failure = {0};
    /* A recording is the only way for the report to tell that a rank is far from its GPU. */
    bool is_recorded = settings_want_report(settings) && environment_get("HWLOC_XMLFILE");
    if (needed_by != KEY_COUNT || survey->wants_topology || survey->other_topology || is_recorded)
        node->topology = find_topology(arena, node, survey, &failure);
    if (needed_by != KEY_COUNT && diagnostics_failed(&failure))
        diagnostics_prescribe(diagnostics, SCOPE_NODE, "no-locality",
                              arena_printf(arena, "%s: locality is unavailable: %s",
                                           settings_cite(arena, settings, needed_by),
                                           failure.error.cause),
                              failure.error.cure);
    diagnostics_free(&failure);
    if (!survey->only_lists)
        locality_build(arena, &node->locality, node->set.granted.count ? node->topology : NULL,
                       settings, &node->groups, survey->rank, diagnostics);
}

void survey_as_observer(struct arena *arena, struct node *node, const char *library_directory,
                        bool driver_is_started)
{
    struct diagnostics ignored = {0};
    const char *list = arena_strdup(arena, getenv(VISIBLE_VARIABLE));
    bool under_mps = mps_daemon_answers(mps_directory());
    driver_open(arena, &node->driver, &ignored);
    if (driver_is_started && !under_mps && (!list || text_is_digit(*list))) {
        node->set = gpu_set_build(arena, list, NULL, false, &ignored);
        DRIVER_CALL(&node->driver, cuDriverGetVersion, &node->set.cuda_version);
    } else {
        node->set = gpu_set_discover(arena, list, &node->driver, NVML_VERSION, under_mps, &ignored);
    }
    if (driver_is_started && (under_mps || node->set.source == SET_DRIVER))
        gpu_set_ask_driver(arena, &node->set, &node->driver, &ignored);
    node->locality.topology = NULL;
    if (!node->topology && environment_get("HWLOC_XMLFILE"))
        node->topology = topology_load(arena, library_directory, NULL, false, &ignored);
    diagnostics_free(&ignored);
}
