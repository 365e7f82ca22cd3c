/* Holds the one decision of the process that the library is in, and makes it at the first MPI or
 * CUDA call. Safe for any threads, across fork, and from constructors. */
#ifndef GPUAFFINITY_PROCESS_H
#define GPUAFFINITY_PROCESS_H

#include "state.h"

/* Makes the decision if this trigger is the first to call for one. NULL while there is none, as in
 * a bystander or in a call that our own set-up caused. Keeps errno. May stop the job. */
const struct decision *process_decide(enum trigger trigger);

/* Before this process gets a context: see rank/pool.h. It may wait for a place. Keeps errno. */
void process_close_pool(void);

/* Before the driver reads the list: see core/ensemble_list.h. Keeps errno. */
void process_keep_list(void);
/* The decision, if it has been made. */
static inline const struct decision *process_decision(void)
{
    return process.decision;
}

/* Calls the driver of a process that has a decision. */
#define OWN_CALL(function, ...)                     \
    process_end_own_call((thread.stack.own_calls++, \
                          DRIVER_CALL(&process_decision()->node.driver, function, __VA_ARGS__)))

/* Runs `work` as process_decide runs its own: it may load libraries, and cannot start the driver by
 * accident. Keeps errno. */
void process_set_up(void (*work)(void *data), void *data);

static inline bool process_call_is_ours(void)
{
    return thread.stack.own_calls || thread.stack.is_choosing;
}
static inline int process_end_own_call(int result)
{
    thread.stack.own_calls--;
    return result;
}
/* Neither ours, nor MPI's as it starts, nor a communication library's. */
static inline bool process_call_is_programs(void)
{
    return !process_call_is_ours() && !thread.stack.mpi_depth && !thread.stack.communication_depth;
}

/* Whether MPI took the context that we made, and the program has worked only on other GPUs. */
static inline bool process_has_left_mpi(void)
{
    return process.mpi_device && process.has_used_gpu &&
           !process.is_used[slot_device(process.mpi_device) % MOST_DEVICES];
}

/* For a program that has set CUDA_VISIBLE_DEVICES itself: from now on nothing folds or
 * is steered. */
void process_give_way(void);
static inline bool process_has_given_way(void)
{
    return process.stage == STAGE_GAVE_WAY;
}

/* How the hooks keep the process on its GPUs. All zero where they have nothing to do. */
static inline const struct device_view *process_view(void)
{
    static const struct device_view none;
    const struct decision *decision = process.decision;
    return decision && !process_has_given_way() ? &decision->state.view : &none;
}

/* Whether CUDA_VISIBLE_DEVICES differs from what the process started with, or got from us. */
bool process_has_set_list(void);

/* Nothing that loads a library or calls the driver may run under it. Its holder may sleep: for a
 * place or an MPS daemon, which every thread needs, and for 200 ms to reach the sampler. */
void process_lock(void);
void process_unlock(void);

/* Once MPI has started: see decision_deliver_unspoken. Keeps errno. */
void process_deliver_unspoken(void);

/* Adds diagnostics to the decision's, prints the new ones, and frees them. May stop
 * the job. */
void process_deliver(struct diagnostics *diagnostics);

#endif
