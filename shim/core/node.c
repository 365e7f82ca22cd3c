#include "node.h"

/* An MPS daemon may serve only some of the GPUs that NVML lists, and only the driver knows which.
 */
static bool leaves_the_list_to_mps(const struct node *node, const struct rank *rank,
                                   struct notes *notes)
{
    const struct settings *settings = &node->config.settings;
    return node->set.source == SET_NODE && node->set.under_mps && node->set.usable.count &&
           node->scheme.policy != POLICY_MAP && settings->of[KEY_DEVICES].word == WORD_DEFAULT &&
           choose_method(settings, &node->set, &node->scheme, rank, notes) == METHOD_SELECT;
}

bool node_find_gpus(struct node *node, const char *inherited, const struct rank *rank,
                    unsigned nvml_extras, struct notes *notes)
{
    node->set = set_discover(inherited, &node->driver, nvml_extras, notes);
    if (!scheme_build(&node->scheme, &node->config.settings, &node->set, rank, notes))
        return false;
    if ((node->set.source != SET_DRIVER && !leaves_the_list_to_mps(node, rank, notes)) ||
        choose(notes->arena, &node->scheme, rank, NULL).is_cpu_only)
        return true;
    set_ask_driver(&node->set, &node->driver, notes);
    return scheme_build(&node->scheme, &node->config.settings, &node->set, rank, notes);
}

void node_warn_no_locality(const struct node *node, enum key key, const char *problem,
                           struct notes *notes)
{
    notes_add(notes, NOTE_NODE, "%s: locality is unavailable: %s",
              settings_cite(notes->arena, &node->config.settings, key), problem);
}

const struct topology *node_load_topology(const struct node *node, const char *library_directory,
                                          bool wants_nics, struct notes *notes)
{
    enum key key = locality_needed_by(&node->config.settings, &node->scheme);
    if (key == KEY_COUNT || !node->set.usable.count)
        return NULL;

    const char *problem = "without NVML a GPU's PCI address is unknown; install libnvidia-ml.so.1";
    const struct topology *topology = NULL;
    if (node->set.source != SET_INHERITED || node->set.node_is_known)
        topology = topology_load(notes->arena, library_directory, NULL, wants_nics, &problem);
    if (!topology)
        node_warn_no_locality(node, key, problem, notes);
    return topology;
}
