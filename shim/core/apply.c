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
    struct binding *binding = &decision->outcome.binding;
    const char *cpus = numbers_format(&decision->arena, &binding->cpus);
    bool run_has_done_it =
        decision->kinship == KIN_AFTER_RUN && marker_same(cpus, decision->found.cpus);
    if (cpus && !run_has_done_it) {
        bool too_late = decision->trigger != TRIGGER_RUN && openmp_has_fixed_places();
        if (too_late)
            notes_add(&decision->notes, NOTE_NODE,
                      "%s is skipped: OMP_PROC_BIND or OMP_PLACES has fixed the threads' places "
                      "already; start each rank with 'gpuaffinity run'",
                      settings_cite(&decision->arena, &decision->node.config.settings, KEY_CPUS));
        if (too_late || !affinity_set(&binding->cpus, &decision->notes))
            binding->cpus.count = 0;
    }
    decision->marker.cpus = binding->cpus.count ? cpus : NULL;
    if (binding->numa.count && !affinity_prefer_memory(&binding->numa, &decision->notes))
        binding->numa.count = 0;
}

static bool was_set_by_us(const struct decision *decision, enum courtesy courtesy)
{
    const char *value = environment_get(courtesy_variable(courtesy));
    return value && marker_same(value, decision->found.courtesies[courtesy]);
}

/* Sets the variable, or with NULL takes back an earlier offer. False if the user has set it. */
static bool offer(struct decision *decision, struct changes *changes, enum courtesy courtesy,
                  const char *value)
{
    const char *name = courtesy_variable(courtesy);
    if (environment_get(name) && !was_set_by_us(decision, courtesy))
        return false;
    if (value || environment_get(name))
        changes_set(changes, name, value);
    decision->marker.courtesies[courtesy] = value;
    return true;
}

static void offer_nic(struct decision *decision, struct changes *changes)
{
    struct binding *binding = &decision->outcome.binding;
    bool is_cray = environment_get("CRAY_MPICH_VERSION") ||
                   names_match(&decision->node.subject.libraries, "libmpi_gtl_cuda*");
    bool wants_near = decision->node.config.settings.of[KEY_NIC].word == LOCALITY_NEAR;
    offer(decision, changes, COURTESY_CRAY,
          is_cray && wants_near && decision->outcome.group.count ? "GPU" : NULL);
    if (!offer(decision, changes, COURTESY_UCX, binding->ucx_devices) && binding->nics.count) {
        notes_add(&decision->notes, NOTE_REPORT, "nic is skipped: UCX_NET_DEVICES is set already");
        binding->nics.count = 0;
    }
}

/* OpenMP and OpenACC runtimes read these when they load, so only `run` can be in time. */
static void offer_default_device(struct decision *decision, struct changes *changes)
{
    const struct stance *stance = &decision->marker.stance;
    const char *ordinal =
        stance->selects ? arena_printf(&decision->arena, "%d", stance->ordinal) : NULL;
    for (enum courtesy courtesy = COURTESY_ACC; courtesy <= COURTESY_OMP; courtesy++)
        if (decision->trigger == TRIGGER_RUN || was_set_by_us(decision, courtesy))
            offer(decision, changes, courtesy, ordinal);
}

static void add_exports(struct decision *decision, struct changes *changes)
{
    struct arena *arena = &decision->arena;
    const struct outcome *outcome = &decision->outcome;
    const struct list *exports = &decision->node.config.settings.exports;
    int index = outcome->group.count ? outcome->group.gpus[0]->index : UNKNOWN;
    const char *values[] = {
        outcome->rank.local == UNKNOWN ? NULL : arena_printf(arena, "%d", outcome->rank.local),
        index == UNKNOWN ? NULL : arena_printf(arena, "%d", index)};
    for (int i = 0; i < exports->item_count; i++) {
        const char *assignment = text_expand(arena, exports->items[i].name, "lg", values);
        if (assignment)
            changes_put(changes, assignment);
    }
}

static void fill_marker(struct decision *decision)
{
    const struct outcome *outcome = &decision->outcome;
    struct marker *marker = &decision->marker;
    marker->host = decision->node.subject.host;
    marker->pid = getpid();
    marker->by_run = decision->trigger == TRIGGER_RUN;
    marker->launcher = outcome->rank.launcher;
    marker->local = outcome->rank.local;
    marker->world = outcome->rank.world;
    marker->original = decision->inherited;
    marker->written = outcome->visible ? outcome->visible : decision->inherited;
    if (!outcome->group.count)
        return;
    bool selects = outcome->method == METHOD_SELECT;
    marker->stance = (struct stance){outcome->group.count, outcome->ordinals[0], selects,
                                     selects ? 0 : decision->node.set.device_count};
    if (policy_needs_claim(outcome->choice.policy)) {
        marker->claimed = gpu_identity(outcome->group.gpus[0]);
        marker->slot = outcome->claim.slot;
    }
}

void apply_outcome(struct decision *decision)
{
    struct changes changes = {.arena = &decision->arena};
    fill_marker(decision);
    bind_process(decision);
    changes_set(&changes, VISIBLE_VARIABLE, decision->marker.written);
    if (decision->node.set.source == SET_NODE && decision->outcome.group.count)
        changes_set(&changes, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    offer_nic(decision, &changes);
    offer_default_device(decision, &changes);
    add_exports(decision, &changes);
    changes_set(&changes, MARKER_VARIABLE, marker_encode(&decision->arena, decision->marker));
    changes_publish(&changes);
}

void apply_nothing(struct decision *decision)
{
    struct changes changes = {.arena = &decision->arena};
    if (!marker_same(decision->inherited, getenv(VISIBLE_VARIABLE)))
        changes_set(&changes, VISIBLE_VARIABLE, decision->inherited);
    changes_publish(&changes);
}
