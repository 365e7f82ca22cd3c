#include "mps_choice.h"

#include "mps/request.h"
#include "placement/sharing.h"
#include "rank/slurm.h"

bool mps_variable_is_ours(const struct decision *decision)
{
    const char *ours = decision->inherited.defaults[DEFAULT_MPS];
    return ours && text_same(ours, mps_directory());
}

void mps_warn(struct arena *arena, const struct settings *settings, struct diagnostics *failure,
              struct diagnostics *diagnostics)
{
    if (diagnostics_failed(failure))
        diagnostics_prescribe(
            diagnostics, SCOPE_GPU_RANKS, failure->error.code,
            arena_printf(arena, "%s: going on without MPS, because %s",
                         settings_cite(arena, settings, KEY_MPS), failure->error.cause),
            (struct cure){.settings = "mps = keep", .advice = failure->error.cure.advice});
    diagnostics_free(failure);
}

/* A list of one GPU may be the whole job's, or one that a script or the scheduler gave
 * this rank. */
static int count_sharers(struct arena *arena, const struct decision *decision)
{
    const struct node *node = &decision->node;
    const struct rank *rank = &decision->placement.rank;
    int count = sharing_count(arena, node, &decision->placement);
    if (sharing_is_separate_run(&node->config.settings, rank))
        return count;
    /* In a device cgroup of its own, a task takes its GPU for the node's only one. */
    bool is_nodes_only =
        node->set.node.count == 1 &&
        !(text_same(rank->launcher, "slurm") && slurm_gpu_binding(arena, 0, 1, 1) != SLURM_UNBOUND);
    if (count == 1 || node->set.usable.count != 1 || is_nodes_only)
        return count;
    enum list_sharing sharing = list_sharing_of_one_gpu(arena, rank, decision->role.visible);
    return sharing == SHARED_BY_NONE ? 1 : sharing == SHARED_BY_ALL ? count : UNKNOWN;
}

static void request_daemon(struct decision *decision, int room, struct diagnostics *failure)
{
    struct arena *arena = &decision->arena;
    struct placement *placement = &decision->placement;
    const struct rank *rank = &placement->rank;
    if (decision->node.set.source == SET_DRIVER) {
        diagnostics_fail(failure, "mps-failed", "without NVML the driver had to start first",
                         "install libnvidia-ml.so.1");
        return;
    }
    if (decision->helper_namespace == procfs_namespace() && rank_has_own_namespace(arena, rank)) {
        diagnostics_fail(
            failure, "mps-failed",
            "each rank has a PID namespace of its own, which would take the daemon with it",
            "put 'gpuaffinity run' in front of the container's command");
        return;
    }
    struct mps_request request = {
        decision->command,
        decision->helper_namespace,
        decision->launch_key,
        placement->shown,
        {decision->role.joins_pool && procfs_local_pid(decision->inherited.writer) != decision->pid
             ? (unsigned)decision->pid
             : decision_run_key(arena, decision),
         text_hash(gpu_identity(placement->group.gpus[0])), room}};
    /* One daemon for all that they may claim, or runs with other groups would take turns. */
    if (sharing_is_separate_run(&decision->node.config.settings, rank)) {
        request.launch = job_ensemble_key(arena);
        if (gpu_set_can_show(&decision->node.set, decision->node.groups.pool))
            request.gpus = decision->node.groups.pool;
    }
    decision->mps_directory = mps_request(arena, &request, failure);
    if (decision->mps_directory) {
        decision->mps = MPS_STARTED;
        placement->visible = mps_visible_list(arena, placement->shown);
    }
}

static void fail_for_own_list(struct diagnostics *failure)
{
    diagnostics_fail(failure, "mps-failed", "the program sets " VISIBLE_VARIABLE " itself",
                     "let gpuaffinity choose the GPU, or start the job script with "
                     "'gpuaffinity run --mps always'");
}

int mps_share_of(struct arena *arena, const struct decision *decision)
{
    const struct settings *settings = &decision->node.config.settings;
    if (decision->mps == MPS_OFF || settings->of[KEY_MPS_SHARE].word == MPS_SHARE_ALL ||
        driver_was_started_by_us())
        return UNKNOWN;
    return sharing_mps_share(settings, count_sharers(arena, decision));
}

void mps_give_way(struct decision *decision)
{
    struct diagnostics failure = {0};
    if (decision->mps == MPS_STARTED)
        fail_for_own_list(&failure);
    mps_warn(&decision->arena, &decision->node.config.settings, &failure, &decision->diagnostics);
}

void mps_choose(struct decision *decision)
{
    const struct settings *settings = &decision->node.config.settings;
    if (!decision->placement.group.count)
        return;
    decision->mps = decision->node.set.under_mps ? MPS_FOUND : MPS_OFF;
    if (decision->mps == MPS_FOUND || settings->of[KEY_MPS].word == MPS_KEEP)
        return;
    struct diagnostics failure = {0};
    int count = count_sharers(&decision->arena, decision),
        room = mps_most_clients(decision->placement.group.gpus[0], decision->node.set.cuda_version);
    if (decision->role.has_own_list) {
        if (settings->of[KEY_MPS].word == MPS_ALWAYS ||
            decision->placement.rank.local_size > decision->node.set.node.count)
            fail_for_own_list(&failure);
    } else if (count > room) {
        mps_fail_as_full(&decision->arena, room, &failure);
    } else if (sharing_wants_mps(&decision->node, &decision->placement, count)) {
        request_daemon(decision, room, &failure);
    }
    mps_warn(&decision->arena, settings, &failure, &decision->diagnostics);
}
