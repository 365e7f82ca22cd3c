#include "apply.h"

#include "affinity.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool openmp_has_fixed_places(void)
{
    const char *bind = environment_get("OMP_PROC_BIND");
    return bind ? !text_alike(bind, "false") : environment_get("OMP_PLACES") != NULL;
}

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
            binding->cpus.count = 0;
    }
    decision->state.cpus = binding->cpus.count ? cpus : NULL;
    if (binding->numa.count &&
        !affinity_prefer_memory(&decision->arena, &binding->numa, &decision->diagnostics))
        binding->numa.count = 0;
}

static bool was_set_by_us(const struct decision *decision, enum default_variable variable)
{
    const char *value = environment_get(default_variable_name(variable));
    return value && text_same(value, decision->inherited.defaults[variable]);
}

/* Sets the variable, or with NULL takes back our earlier value. False if the user has set it. */
static bool set_default(struct decision *decision, struct env_changes *changes,
                        enum default_variable variable, const char *value)
{
    const char *name = default_variable_name(variable);
    if (environment_get(name) && !was_set_by_us(decision, variable))
        return false;
    if (value || environment_get(name))
        env_changes_set(changes, name, value);
    decision->state.defaults[variable] = value;
    return true;
}

static void set_nic(struct decision *decision, struct env_changes *changes)
{
    struct binding *binding = &decision->placement.binding;
    bool is_cray = environment_get("CRAY_MPICH_VERSION") ||
                   string_list_find(&decision->node.names.libraries, "libmpi_gtl_cuda*");
    bool wants_near = decision->node.config.settings.of[KEY_NIC].word == LOCALITY_NEAR;
    set_default(decision, changes, DEFAULT_CRAY,
                is_cray && wants_near && decision->placement.group.count ? "GPU" : NULL);
    if (!set_default(decision, changes, DEFAULT_UCX, binding->ucx_devices) && binding->nics.count) {
        diagnostics_note(&decision->diagnostics, "skipped",
                         "nic is skipped: UCX_NET_DEVICES is set already", NULL);
        binding->nics.count = 0;
    }
}

/* OpenMP and OpenACC runtimes read these when they load, so only `run` can be in time. */
static void set_default_device(struct decision *decision, struct env_changes *changes)
{
    const struct device_view *view = &decision->state.view;
    const char *ordinal =
        view->selects ? arena_printf(&decision->arena, "%d", view->ordinal) : NULL;
    for (enum default_variable variable = DEFAULT_ACC; variable <= DEFAULT_OMP; variable++)
        if (decision->trigger == TRIGGER_RUN || was_set_by_us(decision, variable))
            set_default(decision, changes, variable, ordinal);
}

static void add_exports(struct decision *decision, struct env_changes *changes)
{
    struct arena *arena = &decision->arena;
    const struct placement *placement = &decision->placement;
    const struct list *exports = &decision->node.config.settings.exports;
    int index = placement->group.count ? placement->group.gpus[0]->index : UNKNOWN;
    const char *values[] = {
        placement->rank.local == UNKNOWN ? NULL : arena_printf(arena, "%d", placement->rank.local),
        index == UNKNOWN ? NULL : arena_printf(arena, "%d", index)};
    for (int i = 0; i < exports->item_count; i++) {
        const char *assignment = text_expand(arena, exports->items[i].name, "lg", values);
        if (assignment)
            env_changes_put(changes, assignment);
    }
}

static void fill_state(struct decision *decision)
{
    const struct placement *placement = &decision->placement;
    struct inherited_state *state = &decision->state;
    state->host = decision->node.names.host;
    state->pid = getpid();
    state->by_run = decision->trigger == TRIGGER_RUN;
    state->launcher = placement->rank.launcher;
    state->local = placement->rank.local;
    state->world = placement->rank.world;
    state->original = decision->role.visible;
    state->written = placement->visible ? placement->visible : decision->role.visible;
    if (!placement->group.count)
        return;
    bool selects = placement->method == METHOD_SELECT;
    state->view = (struct device_view){placement->group.count, placement->ordinals[0], selects,
                                       selects ? 0 : decision->node.set.device_count};
    if (policy_needs_claim(placement->choice.policy)) {
        state->claimed = gpu_identity(placement->group.gpus[0]);
        state->slot = placement->claim.slot;
    }
}

void apply_placement(struct decision *decision)
{
    struct env_changes changes = {.arena = &decision->arena};
    fill_state(decision);
    bind_process(decision);
    env_changes_set(&changes, VISIBLE_VARIABLE, decision->state.written);
    if (decision->node.set.source == SET_NODE && decision->placement.group.count)
        env_changes_set(&changes, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    set_nic(decision, &changes);
    set_default_device(decision, &changes);
    add_exports(decision, &changes);
    env_changes_set(&changes, STATE_VARIABLE,
                    inherited_state_encode(&decision->arena, decision->state));
    env_changes_publish(&changes);
}

void apply_nothing(struct decision *decision)
{
    struct env_changes changes = {.arena = &decision->arena};
    if (!text_same(decision->role.visible, getenv(VISIBLE_VARIABLE)))
        env_changes_set(&changes, VISIBLE_VARIABLE, decision->role.visible);
    env_changes_publish(&changes);
}
