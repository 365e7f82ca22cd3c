#include "apply.h"

#include "affinity.h"
#include "defaults.h"
#include "mps/daemon.h"
#include "openmp.h"
#include "own_daemon.h"
#include "placement/exports.h"
#include "placement/sharing.h"
#include "rank/posted_changes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void bind_process(struct decision *decision)
{
    struct binding *binding = &decision->placement.binding;
    const char *cpus = number_set_format(&decision->arena, &binding->cpus);
    bool run_has_done_it = decision->role.follows_run && text_same(cpus, decision->inherited.cpus);
    if (cpus && !run_has_done_it) {
        bool too_late = decision->trigger != TRIGGER_RUN && openmp_has_fixed_places();
        if (too_late)
            diagnostics_warn(&decision->diagnostics, SCOPE_NODE, "openmp-places",
                             arena_printf(&decision->arena,
                                          "%s is skipped: OMP_PROC_BIND or OMP_PLACES has fixed "
                                          "the threads' places already",
                                          settings_cite(&decision->arena,
                                                        &decision->node.config.settings, KEY_CPUS)),
                             "start each rank with 'gpuaffinity run'");
        if (too_late || !affinity_set(&decision->arena, &binding->cpus, &decision->diagnostics))
            binding->cpus.count = binding->threads = binding->binds_threads = 0;
    }
    decision->state.cpus = binding->cpus.count ? cpus : NULL;
    if (binding->numa.count &&
        !affinity_set_memory(&decision->arena, &binding->numa,
                             decision->node.config.settings.of[KEY_MEMORY_POLICY].word,
                             &decision->diagnostics))
        binding->numa.count = 0;
}

static void set_nic(struct decision *decision, struct env_changes *changes)
{
    bool is_cray = environment_get("CRAY_MPICH_VERSION") ||
                   string_list_find(&decision->node.names.libraries, "libmpi_gtl_cuda*");
    bool wants_near = decision->node.config.settings.of[KEY_NIC].word == LOCALITY_NEAR;
    default_set(decision, changes, DEFAULT_CRAY,
                is_cray && wants_near && decision->placement.group.count ? "GPU" : NULL);
    default_set(decision, changes, DEFAULT_UCX, decision->placement.binding.ucx_devices);
}

/* Our numbers count in PCI order, unless the driver has told its own. Among GPUs of one model that
 * is the order anyway, so a user's own choice of order stays. */
static void set_device_order(struct decision *decision, struct env_changes *changes)
{
    const struct gpu_set *set = &decision->node.set;
    if (set->source != SET_NODE || set->is_renumbered || !decision->placement.group.count ||
        !decision->state.written) {
        if (decision->role.has_own_list || !decision->state.written)
            default_set(decision, changes, DEFAULT_ORDER, NULL);
    } else if (!default_set(decision, changes, DEFAULT_ORDER, "PCI_BUS_ID") &&
               gpu_set_has_unknown_order(set)) {
        env_changes_set(changes, default_variable_name(DEFAULT_ORDER), "PCI_BUS_ID");
    }
}

/* A directory that the user named is replaced too, since no daemon answers there. */
static void set_mps(struct decision *decision, struct env_changes *changes)
{
    if (decision->mps_directory || own_daemon_is_named(decision))
        env_changes_set(changes, MPS_PIPE_VARIABLE, decision->mps_directory);
    decision->state.defaults[DEFAULT_MPS] = decision->mps_directory;
    int share = decision->placement.mps_share;
    default_set(decision, changes, DEFAULT_SHARE,
                share ? arena_printf(&decision->arena, "%d", share) : NULL);
}

static void add_exports(struct decision *decision, struct env_changes *changes)
{
    struct string_list exports =
        exports_expand(&decision->arena, &decision->node, &decision->placement);
    for (int i = 0; i < exports.count; i++)
        env_changes_put(changes, exports.items[i]);
}

static bool opens_pool(const struct decision *decision)
{
    return decision->state.claimed && !decision->role.has_own_list &&
           sharing_is_separate_run(&decision->node.config.settings, &decision->placement.rank) &&
           sharing_spreads_tasks(&decision->node.config.settings);
}

static void fill_state(struct decision *decision)
{
    const struct placement *placement = &decision->placement;
    struct inherited_state *state = &decision->state;
    state->host = decision->node.names.host;
    state->writer = procfs_identify(getpid());
    state->session = getsid(0);
    state->helper_namespace = decision->helper_namespace;
    state->launch_key = arena_printf(&decision->arena, "%llx", decision->launch_key);
    state->job = job_of_scheduler(&decision->arena);
    state->by_run = decision->trigger == TRIGGER_RUN;
    state->program = decision->node.names.program;
    state->launcher = placement->rank.launcher;
    state->local = placement->rank.local;
    state->world = placement->rank.world;
    state->waited_ms = decision->waited_ms;
    state->launcher_cpus = number_set_format(&decision->arena, &decision->cpus);
    state->original = decision->role.visible;
    state->written = placement->visible ? placement->visible : decision->role.visible;
    state->hides_gpus = !text_same(state->written, state->original) &&
                        placement->shown.count < decision->node.set.granted.count;
    if (!placement->group.count)
        return;
    state->view = (struct device_view){.gpu_count = placement->group.count,
                                       .ordinal = placement->ordinals[0],
                                       .selects = placement->method == METHOD_SELECT,
                                       .fair_load = sharing_fair_load(&decision->node, placement)};
    state->gpu.index = placement->group.gpus[0]->index;
    state->gpu.pci = placement->group.gpus[0]->pci;
    state->gpu.uuid = placement->group.gpus[0]->uuid;
    if (placement->method == METHOD_MASK)
        state->view.fold_below = decision->node.set.device_count;
    if (decision->node.set.source == SET_INHERITED && decision->node.set.device_count == 1 &&
        placement->rank.local > 0 &&
        list_sharing_of_one_gpu(&decision->arena, &placement->rank, state->original) !=
            SHARED_BY_ALL)
        state->view.fold_local = placement->rank.local;
    if (policy_needs_claim(placement->choice.policy)) {
        state->claimed = gpu_identity(placement->group.gpus[0]);
        state->slot = placement->claim.slot;
    }
    state->opens_pool = opens_pool(decision);
}

static const char *warning_marks(struct decision *decision)
{
    struct text marks = text_new(&decision->arena);
    for (int i = 0; i < decision->diagnostics.count; i++)
        if (decision->diagnostics.items[i].level != LEVEL_NOTE)
            text_join(&marks, " ",
                      diagnostic_mark(&decision->arena, &decision->diagnostics.items[i]));
    return marks.length ? marks.data : NULL;
}

void apply_placement(struct decision *decision)
{
    struct env_changes changes = {.arena = &decision->arena};
    fill_state(decision);
    bind_process(decision);
    env_changes_set(&changes, VISIBLE_VARIABLE, decision->state.written);
    set_device_order(decision, &changes);
    set_mps(decision, &changes);
    set_nic(decision, &changes);
    openmp_set_threads(decision, &changes);
    add_exports(decision, &changes);
    decision->state.warned = warning_marks(decision);
    env_changes_set(&changes, STATE_VARIABLE,
                    inherited_state_encode(&decision->arena, decision->state));
    env_changes_publish(&changes);
    if (decision->trigger != TRIGGER_RUN)
        posted_changes_write(&changes);
}

void apply_nothing(struct decision *decision)
{
    struct env_changes changes = {.arena = &decision->arena};
    if (!text_same(decision->role.visible, getenv(VISIBLE_VARIABLE)))
        env_changes_set(&changes, VISIBLE_VARIABLE, decision->role.visible);
    /* Our daemon serves only the list that we wrote. */
    if (own_daemon_is_named(decision) &&
        !text_same(decision->role.visible, decision->inherited.written))
        env_changes_set(&changes, MPS_PIPE_VARIABLE, NULL);
    env_changes_publish(&changes);
}

void apply_give_way(struct decision *decision)
{
    struct env_changes changes = {.arena = &decision->arena};
    for (enum default_variable variable = DEFAULT_ORDER; variable <= DEFAULT_SHARE; variable++)
        if (decision->state.defaults[variable] &&
            text_same(getenv(default_variable_name(variable)), decision->state.defaults[variable]))
            env_changes_set(&changes, default_variable_name(variable), NULL);
    env_changes_publish(&changes);
}
