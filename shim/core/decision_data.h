/* Everything that is known and decided about the process that we are in. decision.h fills it in. */
#ifndef GPUAFFINITY_DECISION_DATA_H
#define GPUAFFINITY_DECISION_DATA_H

#include "placement/sharing.h"
#include "queue_request.h"
#include "rank/role.h"
#include "report.h"
#include "util/environment.h"

struct decision {
    struct arena arena;
    struct diagnostics diagnostics;
    enum trigger trigger;
    int pid;            /* a forked child has another */
    const char *id;     /* for its report */
    long long start_ms; /* of the trigger, in clock_ms */
    const char *library_directory;
    int waited_ms;           /* for a place under a limit, or UNKNOWN */
    struct queue_call queue; /* its request is NULL with no limit */
    _Atomic int wanted_mib;  /* as in struct report */
    bool only_books;         /* it is `run`, and the library will ask for the real place */
    bool has_offered_place;  /* to its tasks: see rank/pool.h */
    bool is_forked;
    const char *task_runner;   /* the procfs_name of the `run` that it is a task of, or NULL */
    const char *mps_directory; /* of a daemon of ours */
    struct role role;
    struct node node;
    struct placement placement; /* only its rank is valid before the commit */
    struct inherited_state inherited;
    struct env_changes missed; /* by a child whose environment is older than its rank's changes */
    const char *command;       /* for helpers; NULL for a library that was copied alone */
    /* A helper dies with the PID namespace that it was started in, so each has its own. Behind
     * `run`, both of these are run's. */
    int helper_namespace;
    unsigned long long launch_key;
    bool waits_for_peers; /* MPI is starting, after which all ranks have printed their warnings */
    bool peer_speaks;     /* another rank is printing a warning that this one has met too */
    struct number_set cpus;
    struct inherited_state state; /* for the processes that this one starts */
};

static inline bool decision_is_separate_run(const struct decision *decision)
{
    return decision->role.kind == ROLE_RANK &&
           sharing_is_separate_run(&decision->node.config.settings, &decision->placement.rank);
}

/* Whether it counts as one of the runs of a `run` above it. The ranks of a launch do not. */
static inline bool decision_is_task(const struct decision *decision)
{
    const struct rank *rank = &decision->placement.rank;
    return decision_is_separate_run(decision) || (!rank->launcher && !rank->has_unknown_launcher);
}

/* A number that `run` and the program behind it share, and no other process has. */
static inline unsigned long long decision_run_key(struct arena *arena,
                                                  const struct decision *decision)
{
    return text_hash(procfs_name(arena, decision->role.follows_run
                                            ? decision->inherited.writer
                                            : procfs_identify(decision->pid)));
}

#endif
