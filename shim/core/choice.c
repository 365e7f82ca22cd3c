#include "choice.h"

#include "defaults.h"
#include "mps/request.h"
#include "placement/sharing.h"
#include "rank/slurm.h"

#include <stdlib.h>

void choice_warn_of_mps(struct arena *arena, const struct settings *settings,
                        struct diagnostics *failure, struct diagnostics *diagnostics)
{
    if (diagnostics_failed(failure))
        diagnostics_prescribe(
            diagnostics, SCOPE_GPU_RANKS, failure->error.code,
            arena_printf(arena, "%s: going on without MPS, because %s",
                         settings_cite(arena, settings, KEY_MPS), failure->error.cause),
            (struct cure){.settings = "mps = keep", .advice = failure->error.cure.advice});
    diagnostics_free(failure);
}

void choice_fail_for_own_list(struct diagnostics *failure)
{
    diagnostics_fail(failure, "mps-failed", "the program sets " VISIBLE_VARIABLE " itself",
                     "let gpuaffinity choose the GPU, or start the job script with "
                     "'gpuaffinity run --mps always'");
}

/* A list of one GPU may be the whole job's, or one that a script or the scheduler gave
 * this rank. */
static int count_sharers(struct arena *arena, const struct choice_input *input,
                         const struct placement *placement)
{
    const struct node *node = input->node;
    const struct rank *rank = input->rank;
    int count = sharing_count(arena, node, placement);
    if (sharing_is_separate_run(&node->config.settings, rank))
        return count;
    /* In a device cgroup of its own, a task takes its GPU for the node's only one. */
    bool is_nodes_only =
        node->set.node.count == 1 &&
        !(text_same(rank->launcher, "slurm") && slurm_gpu_binding(arena, 0, 1, 1) != SLURM_UNBOUND);
    if (count == 1 || node->set.granted.count != 1 || is_nodes_only)
        return count;
    enum list_sharing sharing = list_sharing_of_one_gpu(arena, rank, input->list);
    return sharing == SHARED_BY_NONE ? 1 : sharing == SHARED_BY_ALL ? count : UNKNOWN;
}

static int sharers_of(const struct choice_input *input, const struct placement *placement)
{
    struct arena scratch = {0};
    int *count = input->sharer_counts ? &input->sharer_counts[placement->claim.group] : &(int){0};
    *count = *count ? *count : count_sharers(&scratch, input, placement);
    arena_free(&scratch);
    return *count;
}

static void choose_mps(struct arena *arena, const struct choice_input *input,
                       struct placement *placement, struct diagnostics *diagnostics)
{
    const struct node *node = input->node;
    int asked = node->config.settings.of[KEY_MPS].word;
    placement->mps = node->set.under_mps ? MPS_FOUND : MPS_OFF;
    if (placement->mps == MPS_FOUND || asked == MPS_KEEP)
        return;
    struct diagnostics failure = {0};
    int count = sharers_of(input, placement),
        most = mps_most_clients(placement->group.gpus[0], node->set.cuda_version);
    if (input->has_own_list) {
        if (asked == MPS_ALWAYS || input->rank->local_size > node->set.node.count)
            choice_fail_for_own_list(&failure);
    } else if (count > most) {
        mps_fail_as_full(arena, most, &failure);
    } else if (!sharing_wants_mps(node, placement, count)) {
        return;
    } else if (node->set.source == SET_DRIVER) {
        diagnostics_fail(&failure, "mps-failed", "without NVML the driver had to start first",
                         "install libnvidia-ml.so.1");
    } else if (!input->start_daemon ||
               input->start_daemon(input->data, placement, most, &failure)) {
        const char *by_uuid = mps_visible_list(arena, placement->shown);
        placement->mps = MPS_STARTED;
        placement->visible = by_uuid ? by_uuid : placement->visible;
    }
    choice_warn_of_mps(arena, &node->config.settings, &failure, diagnostics);
}

static void choose_mps_share(struct arena *arena, const struct choice_input *input,
                             struct placement *placement, struct diagnostics *diagnostics)
{
    const struct settings *settings = &input->node->config.settings;
    bool is_users = default_is_users(input->inherited, DEFAULT_SHARE);
    if (is_users && placement->mps != MPS_OFF)
        text_to_number(getenv(MPS_SHARE_VARIABLE), &placement->mps_share);
    if (settings->of[KEY_MPS_SHARE].word == MPS_SHARE_ALL)
        return;
    const char *obstacle = placement->mps == MPS_OFF ? "there is no MPS"
                           : is_users                ? MPS_SHARE_VARIABLE " is set already"
                           : input->node->set.source == SET_DRIVER ? "the driver had to start first"
                                                                   : NULL;
    if (!obstacle)
        placement->mps_share =
            sharing_mps_share(settings, sharers_of(input, placement), input->held.runs);
    if (obstacle || !placement->mps_share)
        diagnostics_note(
            diagnostics, "skipped",
            arena_printf(arena, "mps-share is skipped: %s",
                         obstacle ? obstacle
                                  : "without max-per-gpu, nothing says how many share the GPU"),
            NULL);
}

static void leave_cards_to_user(struct arena *arena, const struct settings *settings,
                                struct binding *binding, struct diagnostics *diagnostics)
{
    if (settings->of[KEY_NIC].word == LOCALITY_NEAR)
        diagnostics_note(diagnostics, "skipped", "nic is skipped: UCX_NET_DEVICES is set already",
                         NULL);
    else if (text_same(getenv("UCX_NET_DEVICES"), binding->ucx_devices))
        return;
    else
        diagnostics_prescribe(
            diagnostics, SCOPE_NODE, "nic-overridden",
            arena_printf(arena, "%s is skipped: UCX_NET_DEVICES is set already",
                         settings_cite(arena, settings, KEY_NIC)),
            (struct cure){.settings = "nic = keep", .advice = "unset UCX_NET_DEVICES"});
    binding->nics.count = 0;
    binding->ucx_devices = NULL;
}

struct placement choice_make(struct arena *arena, const struct choice_input *input,
                             struct diagnostics *diagnostics)
{
    const struct node *node = input->node;
    struct placement placement =
        input->has_own_list
            ? placement_of_own_list(arena, node, input->rank, &input->cpus, diagnostics)
            : placement_decide(arena, node, input->rank, &input->cpus, input->store, input->held,
                               diagnostics);
    placement_check_strict(arena, node, &placement, diagnostics);
    if (placement.group.count && !diagnostics_failed(diagnostics)) {
        choose_mps(arena, input, &placement, diagnostics);
        choose_mps_share(arena, input, &placement, diagnostics);
    }
    if (placement.binding.nics.count && default_is_users(input->inherited, DEFAULT_UCX))
        leave_cards_to_user(arena, &node->config.settings, &placement.binding, diagnostics);
    if (default_is_users(input->inherited, DEFAULT_THREADS))
        placement.binding.threads = 0;
    return placement;
}
