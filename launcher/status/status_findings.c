#include "status_findings.h"

#include "findings/cures.h"
#include "findings/record_of.h"
#include "findings/rules.h"
#include "gpu/vendor.h"
#include "util/text.h"

#include <stdint.h>

static const struct seen_context *context_of(const struct seen_gpu *gpu,
                                             const struct seen_process *process)
{
    for (int i = 0; i < gpu->count; i++)
        if (gpu->contexts[i].process == process)
            return &gpu->contexts[i];
    return NULL;
}

static int count_contexts(const struct snapshot *snapshot, const struct seen_process *process)
{
    int count = 0;
    for (int i = 0; i < snapshot->count; i++)
        count += context_of(&snapshot->gpus[i], process) != NULL;
    return count;
}

static bool was_given(const struct seen_process *process, const struct seen_gpu *gpu)
{
    return process->state.gpu.uuid && text_same(process->state.gpu.uuid, gpu->gpu->uuid);
}

/* Where it holds most memory. Among equals, the one that it was given, or else has least company
 * on. */
static const struct seen_gpu *home_of(const struct snapshot *snapshot,
                                      const struct seen_process *process)
{
    const struct seen_gpu *home = NULL;
    int most = 0;
    for (const struct seen_gpu *gpu = snapshot->gpus; gpu < snapshot->gpus + snapshot->count;
         gpu++) {
        const struct seen_context *context = context_of(gpu, process);
        if (!context || (home && context->memory_mib < most))
            continue;
        if (!home || context->memory_mib > most || was_given(process, gpu) ||
            (!was_given(process, home) && gpu->count < home->count)) {
            home = gpu;
            most = context->memory_mib;
        }
    }
    return home;
}

static bool are_peers(const struct seen_process *a, const struct seen_process *b)
{
    return a->node && b->node && a->rank.launcher_pid == b->rank.launcher_pid &&
           text_same(a->job, b->job);
}

/* The GPUs that this launch has or that nobody has. */
static int count_open_gpus(const struct snapshot *snapshot, const struct seen_process *process)
{
    int count = 0;
    for (const struct seen_gpu *gpu = snapshot->gpus; gpu < snapshot->gpus + snapshot->count;
         gpu++) {
        bool is_open = !gpu->count && !gpu->is_unlisted && !gpu->gpu->in_mig_mode &&
                       !gpu->gpu->is_lost && gpu->gpu->compute_mode != COMPUTE_PROHIBITED;
        for (int i = 0; i < gpu->count; i++)
            is_open |= are_peers(gpu->contexts[i].process, process);
        count += is_open;
    }
    return count;
}

/* That of the report which the rank would write now. */
static struct record record_now(struct arena *arena, const struct snapshot *snapshot,
                                const struct seen_process *process)
{
    const struct gpu *home = home_of(snapshot, process)->gpu;
    const struct inherited_state *state = &process->state;
    struct placement placement = {.rank = process->rank,
                                  .choice.policy = process->node->groups.policy,
                                  .group = {&home, 1},
                                  .method = !state->host          ? METHOD_NONE
                                            : state->view.selects ? METHOD_SELECT
                                                                  : METHOD_MASK,
                                  .mps = process->has_mps ? MPS_FOUND : MPS_OFF};
    struct diagnostics notes = {0};
    if (state->gpu.uuid && !text_same(state->gpu.uuid, home->uuid))
        diagnostics_note(&notes, "own-choice", "", NULL);
    struct report report = report_of_choice(process->node, &placement, process->visible,
                                            (struct number_set){0}, &notes);
    report.pid = process->pid;
    report.is_observed = !state->host;
    struct record record = record_of_report(arena, &report, UNKNOWN);
    diagnostics_free(&notes);
    if ((record.facts & (FACT_LEFT | FACT_PICKS_BY_NUMBER)) == FACT_LEFT) /* for device 0 */
        record.facts |= FACT_NOT_REDIRECTED;
    short open = (short)count_open_gpus(snapshot, process);
    record.usable_gpus = (short)(open < record.usable_gpus ? open : record.usable_gpus);
    return record;
}

/* A context on a peer's GPU may be there for peer access. Only on the first GPU, and with none in
 * return, is it the mark of a rank that called CUDA before it picked, which the library prevents.
 */
static bool strays(const struct snapshot *snapshot, const struct seen_process *process)
{
    const struct gpu_list *granted = &process->node->set.granted;
    const struct seen_gpu *home = home_of(snapshot, process);
    for (const struct seen_gpu *gpu = snapshot->gpus; gpu < snapshot->gpus + snapshot->count;
         gpu++) {
        bool is_first = granted->count && text_same(gpu->gpu->uuid, granted->items->uuid);
        for (int i = 0; is_first && gpu != home && !process->state.host && i < gpu->count; i++) {
            const struct seen_process *peer = gpu->contexts[i].process;
            if (are_peers(peer, process) && context_of(gpu, process) &&
                home_of(snapshot, peer) == gpu && count_contexts(snapshot, peer) == 1)
                return true;
        }
    }
    return false;
}

/* No config file reaches a job that runs without the library. */
static void add(struct arena *arena, struct findings *findings, struct found found)
{
    if (found.rank->facts & FACT_OBSERVED && found.cure.settings)
        found.cure = (struct cure){.advice = found.finding == FOUND_SHARED_WITHOUT_MPS
                                                 ? "start the job with 'gpuaffinity run --mps auto'"
                                                 : "start the job with 'gpuaffinity run'",
                                   .is_tunable = found.cure.is_tunable};
    findings_add(arena, findings, found);
}

struct findings status_judge(struct arena *arena, const struct snapshot *snapshot)
{
    struct findings findings = {0};
    bool *is_judged = arena_alloc(arena, snapshot->process_count, sizeof *is_judged);
    for (int first = 0; first < snapshot->process_count; first++) {
        struct records launch = {0};
        size_t stray = SIZE_MAX;
        for (int i = first; i < snapshot->process_count; i++) {
            if (is_judged[i] || !are_peers(snapshot->processes[first], snapshot->processes[i]))
                continue;
            is_judged[i] = true;
            stray = strays(snapshot, snapshot->processes[i]) ? launch.count : stray;
            ARENA_PUSH(arena, launch.items, launch.count,
                       record_now(arena, snapshot, snapshot->processes[i]));
        }
        struct findings found =
            launch.count ? rules_judge(arena, launch).findings : (struct findings){0};
        for (int i = 0; i < found.count; i++)
            add(arena, &findings, found.items[i]);
        if (stray < launch.count)
            findings_add(arena, &findings, found_at(FOUND_STRAY_CONTEXT, &launch.items[stray]));
    }
    return findings;
}
