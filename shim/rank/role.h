/* Answers "what is this process, and what does it inherit?" from facts that the caller has
 * gathered. A pure function: tests/unit/role.c has a row for each case. */
#ifndef GPUAFFINITY_ROLE_H
#define GPUAFFINITY_ROLE_H

#include "inherited_state.h"

/* What made us look at this process. */
enum trigger { TRIGGER_CUDA, TRIGGER_MPI, TRIGGER_RUN };

struct process_facts {
    enum trigger trigger;
    const char *host;
    const struct rank *rank;
    const char *visible;                 /* CUDA_VISIBLE_DEVICES now, or NULL */
    const struct inherited_state *state; /* all zero if there is none */
    struct scheduler_job job;
    bool step_has_gpus;                    /* the scheduler has written this step's list */
    bool writer_has_ended, shares_session; /* with the writer */
    bool pool_is_open;                     /* the writer's */
    bool program_set_list;                 /* it differs from what this process started with */
    bool launcher_is_below_writer; /* in the process tree, or is the state's writer itself */
    bool is_launcher;              /* by its name */
    bool is_disabled;              /* by a file */
    bool only_observes;
    bool asks_for_usage;
    bool has_bad_settings;
    bool asks_for_claim; /* a variable or flag names a policy that needs no local rank */
    bool driver_has_started;
};

enum role_kind {
    ROLE_BYSTANDER, /* no rank: left alone, but an MPI trigger would look again */
    ROLE_NONE,      /* left alone for good */
    ROLE_OBSERVED,  /* left alone for good, but it reports what it does */
    ROLE_TOO_LATE,  /* a rank whose driver started before it could be given a GPU */
    ROLE_CHILD,     /* keeps the GPU that the inherited state tells of, and does not report */
    ROLE_RANK,
};

struct role {
    enum role_kind kind;
    const char *visible; /* the list to choose from, or to give back; NULL for unset */
    /* A narrower list that must hold all the same. A script may have set it to that very value. */
    const char *limit;
    bool follows_run;   /* per-rank `run` has chosen for this same rank before */
    bool has_own_list;  /* the program has set it, and keeps all its GPUs */
    bool is_descendant; /* of the writer of the state, within its job */
    bool joins_pool;    /* see pool.h */
};

enum list_owner {
    LIST_OF_JOB,         /* the scheduler, the launcher or a script gave it */
    LIST_OF_GPUAFFINITY, /* it stands as the writer of the state left it */
    LIST_OF_PROGRAM,     /* this process has set it */
};
/* Whose CUDA_VISIBLE_DEVICES is. Only gpuaffinity's own list may be taken back. */
enum list_owner role_list_owner(const struct process_facts *facts);

struct role role_of(const struct process_facts *facts);

#endif
