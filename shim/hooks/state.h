/* All that the hooks remember of the process and of each thread. Both start as all zero, and a
 * forked child starts so again: it learns what it inherits from the environment, as after exec.
 *
 * The process moves along three lines, and never back:
 *
 *   stage    NEW -> BYSTANDER   a CUDA call, in a process that is no rank
 *            NEW or BYSTANDER -> DECIDED   the first CUDA or MPI call that makes it one
 *            DECIDED -> GAVE_WAY   the program has set its own list before the driver read ours
 *   context  none -> context_waits   MPI starts, and the context is to be made on demand
 *            either -> context_exists   we make it, and it is unused_context until someone takes it
 *            unused_context -> none   the program picks another GPU first
 *   zero     open -> a device   the program first asks for device 0, or picks another
 *
 * Atomic members need no lock. The rest, and the decision's diagnostics, are under process_lock. */
#ifndef GPUAFFINITY_STATE_H
#define GPUAFFINITY_STATE_H

#include "core/decision.h"
#include "core/gpu_usage.h"
#include "hook.h"

#include <stdatomic.h>
#include <stdbool.h>

/* A device's number plus one, so that 0 means none. */
typedef atomic_int device_slot;
static inline int slot_device(int slot)
{
    return slot - 1;
}
static inline int slot_of(int device)
{
    return device + 1;
}

enum stage { STAGE_NEW, STAGE_BYSTANDER, STAGE_DECIDED, STAGE_GAVE_WAY };
/* The rank's GPU can have two names: 0, and its true number. */
enum gpu_name { NAME_NONE, NAME_0, NAME_TRUE };
enum runtime_start { RUNTIME_NOT_STARTING, RUNTIME_FETCHES, RUNTIME_LISTS };
enum { CALL_BITS = 8, MOST_DEVICES = 256 };

/* Only numbering.c changes it. */
struct numbering_state {
    device_slot zero;       /* the device that 0 means; none while that is open */
    atomic_bool has_worked; /* while it was open, and without naming a device */
    device_slot heard;      /* the true number of its GPU, if it was told that by then */
    atomic_bool has_asked_for_0, has_picked;
    atomic_bool has_left_0;   /* its last request was for another device */
    device_slot first_chosen; /* of the numbers that threads have made current */
    atomic_bool has_chosen_several;
    _Atomic enum { KIND_UNKNOWN, KIND_HEARS_TRUE, KIND_HEARS_0 } kind; /* while it is open */
};

/* Only proof.c changes it. */
struct proof_state {
    atomic_int slot_on_0;     /* plus one, in a rank that stays on the real device 0 */
    atomic_int return_marker; /* a descriptor plus one: see proof_show_return */
    atomic_bool was_moved;    /* its device 0 is another GPU, and no setting or list has said so */
};

/* Only visit.c changes it. */
struct visit_state {
    atomic_bool is_over, is_visited[MOST_DEVICES];
};

struct report_state {
    struct gpu_usage usage;
    enum progress progress;
    bool is_of_interest; /* it has a line, and is no observed rank on a node without GPUs */
    bool has_told_of_redirect;
    int line_count;
    atomic_int exit_status; /* plus one, once exit has been called */
    atomic_bool has_written, is_known_use[MOST_DEVICES];
    bool names_visited_gpus;          /* its last line does */
    atomic_bool has_stopped_counting; /* GPUs, since a program that has visited them is exiting */
    atomic_int device_count;
    const char *_Atomic sampler;            /* its name, while the last line is owed */
    struct observed_node *_Atomic observed; /* where the decision has not looked at the node */
};

struct process_state {
    _Atomic enum stage stage;
    struct decision *_Atomic decision; /* from STAGE_DECIDED on */
    atomic_int lock_holder;
    atomic_bool has_closed_pool;
    bool is_forked;            /* and has not called exec since */
    bool is_without_cuda;      /* since it was forked after the driver had started */
    atomic_bool is_locked_out; /* of CUDA, which only we had started before this was forked */

    atomic_bool has_started_cuda; /* the program itself, in a process that has a decision */
    atomic_bool driver_has_read_list, mpi_has_started_driver;
    device_slot late_device; /* the first of a list that came after we had started the driver */
    const char *_Atomic late_list; /* the same list, while its other numbers may yet do harm */

    atomic_bool context_waits; /* for its first user */
    atomic_bool context_exists, adoption_failed;
    device_slot unused_context; /* ours, which nobody has been handed or has retained */
    device_slot mpi_device;     /* whose context MPI took as it started */
    atomic_bool has_used_gpu, is_used[MOST_DEVICES]; /* by the program */
    void *_Atomic last_set, *_Atomic last_pushed;    /* as the program named them */
    void *_Atomic primaries[MOST_DEVICES];           /* the handles that have been seen */

    struct numbering_state numbering;
    _Atomic enum gpu_name retained_name; /* under which the program last got the rank's context */
    atomic_bool picks_unseen;            /* in a static runtime, which a mask could not fold */
    atomic_bool was_redirected;          /* it has named device 0, and got another */
    struct proof_state proof;

    struct visit_state visit;
    struct report_state report;
};

struct thread_state {
    /* Whose calls these are. That is true of the stack, which a fork copies. */
    struct {
        bool is_choosing;        /* inside process_set_up */
        int own_calls;           /* we call the driver through what may lead back to our hooks */
        int mpi_depth;           /* inside MPI's start */
        int runtime_depth;       /* inside a call of a shared runtime */
        int communication_depth; /* inside a call from a communication library */
    } stack;
    bool mpi_is_watched, mpi_has_asked, mpi_shares_runtime;
    int mpi_start_device;
    bool has_had_context;
    int unasked_context; /* as a device_slot: we made it current for MPI */
    enum gpu_name name;  /* by which this thread last chose the rank's GPU */
    unsigned long long pushed_names;
    void *last_set, *last_set_as; /* the process's, if that has named this thread; and translated */
    const void *found_none_at;    /* where a runtime last heard that there is no context */
    unsigned recent_calls;        /* their handlers, CALL_BITS each, the latest lowest */
    enum runtime_start runtime_start;
    struct {
        int entered, device; /* how many devices in turn, and the last of them */
        long long since_ms;
    } visit;
};

extern struct process_state process;
extern _Thread_local struct thread_state thread;

/* The handler of the hooked call that this thread made `count` calls before the present one. */
static inline enum handler earlier_call(int count)
{
    return thread.recent_calls >> count * CALL_BITS & ((1U << CALL_BITS) - 1);
}

#endif
