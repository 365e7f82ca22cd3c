#include "own_daemon.h"

#include "choice.h"
#include "mps/request.h"
#include "placement/sharing.h"

bool own_daemon_is_named(const struct decision *decision)
{
    const char *ours = decision->inherited.defaults[DEFAULT_MPS];
    return ours && text_same(ours, mps_directory());
}

bool own_daemon_start(void *data, const struct placement *placement, int most_clients,
                      struct diagnostics *failure)
{
    struct decision *decision = data;
    struct arena *arena = &decision->arena;
    const struct rank *rank = &placement->rank;
    if (decision->helper_namespace == procfs_namespace() && rank_has_own_namespace(arena, rank))
        return diagnostics_fail(
            failure, "mps-failed",
            "each rank has a PID namespace of its own, which would take the daemon with it",
            "put 'gpuaffinity run' in front of the container's command");
    struct mps_request request = {
        decision->command,
        decision->helper_namespace,
        decision->launch_key,
        placement->shown,
        {decision->role.joins_pool && procfs_local_pid(decision->inherited.writer) != decision->pid
             ? (unsigned)decision->pid
             : decision_run_key(arena, decision),
         text_hash(gpu_identity(placement->group.gpus[0])), most_clients}};
    /* One daemon for all that they may claim, or runs with other groups would take turns. */
    if (sharing_is_separate_run(&decision->node.config.settings, rank)) {
        request.launch = job_ensemble_key(arena);
        if (gpu_set_can_show(&decision->node.set, decision->node.groups.usable))
            request.gpus = decision->node.groups.usable;
    }
    decision->mps_directory = mps_request(arena, &request, failure);
    return decision->mps_directory;
}

void own_daemon_give_way(struct decision *decision)
{
    struct diagnostics failure = {0};
    if (decision->placement.mps == MPS_STARTED)
        choice_fail_for_own_list(&failure);
    choice_warn_of_mps(&decision->arena, &decision->node.config.settings, &failure,
                       &decision->diagnostics);
}
