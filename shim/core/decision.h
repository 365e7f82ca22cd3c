/* Places the process that we are in, for the library and for `run`, in two steps: prepare finds
 * everything out, and commit acts on it. Mistakes in the settings stop the job at the commit. */
#ifndef GPUAFFINITY_DECISION_H
#define GPUAFFINITY_DECISION_H

#include "decision_data.h"

struct occasion {
    enum trigger trigger;
    const struct sources *sources;
    const struct process_names *names; /* NULL for this process */
    bool program_set_list; /* CUDA_VISIBLE_DEVICES has changed since this process started */
    bool is_forked;        /* and has not called exec since */
    bool is_without_cuda;  /* for good, since it was forked after the driver had started */
    bool library_follows;  /* `run` starts a program in which the library may get to act */
};

/* Reads files, loads libraries and asks NVML. It takes nothing and changes no variable, so several
 * threads may do so at once, each on a decision of its own, which starts as {0}. Three things can
 * be seen from outside. It may tell its peers whether it wants a GPU, and wait briefly for their
 * word. It may ask the driver for its devices, in a short process of its own. And where neither
 * NVML nor a list names the GPUs, it starts the driver here. */
void decision_prepare(struct decision *decision, const struct occasion *occasion);

/* Claims, binds and changes the environment, prints warnings, and may stop the job. At most once in
 * a process, and never for a bystander. Under a limit it may wait for long. It loads no
 * library, so it may run under a lock. The arena must never be freed afterwards. */
void decision_commit(struct decision *decision);

/* As a task runner makes a context: see admission_close_pool. The same rules hold as for the
 * commit.
 */
void decision_close_pool(struct decision *decision);

/* Whether the process was given a GPU, or keeps its rank's. */
static inline bool decision_is_placed(const struct decision *decision)
{
    return decision->role.kind == ROLE_RANK || decision->role.kind == ROLE_CHILD;
}

/* Prints the diagnostics that were added since, and may stop the job. */
void decision_deliver(struct decision *decision);

/* For a rank whose `peer_speaks`, outside any lock: sleeps a moment. This rank may be about to
 * fail, and the launcher would then end that peer before it has spoken. */
void decision_let_peer_speak(void);

/* Once MPI has started: prints the warnings that were left to a rank which turned out not to have
 * them. */
void decision_deliver_unspoken(struct decision *decision);

enum context_time {
    CONTEXT_NEVER,
    CONTEXT_BEFORE_MPI,
    CONTEXT_ON_DEMAND, /* if MPI calls the driver as it starts, or later if anyone asks for it */
    CONTEXT_IF_MPI_ASKS,
    CONTEXT_IF_NEEDED, /* only for a runtime that would make one itself */
};
/* When the context is ours to make. */
enum context_time decision_context_time(const struct decision *decision);

/* Writes the report of a rank whose driver has not started. May stop the job. */
void decision_write_report(struct decision *decision, const struct report *report);

/* Whether it falls to this process to report, rather than to a `run` before it. The report that
 * such a `run` holds back is then dropped. Ask once. */
bool decision_take_report_turn(const struct decision *decision);

struct report decision_report(struct arena *arena, const struct decision *decision);

#endif
