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
 *   verdict  OPEN -> REDIRECTED or STANDS   the program first asks for device 0
 *
 * Atomic members need no lock. The rest, and the decision's diagnostics, are under process_lock. */
#ifndef GPUAFFINITY_STATE_H
#define GPUAFFINITY_STATE_H

#include "core/decision.h"
#include "core/gpu_usage.h"
#include "next.h"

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
enum verdict { VERDICT_OPEN, VERDICT_REDIRECTED, VERDICT_STANDS };

/* A runtime, or a caller of the driver, that has asked for device 0 and got the rank's GPU. */
struct asker {
    struct address_range code;
    atomic_bool is_listed;   /* set last */
    atomic_bool has_handles; /* it knows primary contexts without retaining them, as runtimes do */
    atomic_bool hears_0;     /* it last named the rank's GPU as 0, and not by its true number */
};
enum { MOST_ASKERS = 32, CALL_BITS = 8, MOST_DEVICES = 256 };

struct report_state {
    struct gpu_usage usage;
    enum progress progress;
    bool is_of_interest; /* it has a line, and is no observed rank on a node without GPUs */
    bool has_told_of_redirect;
    atomic_int exit_status; /* plus one, once exit has been called */
    atomic_bool has_written, is_known_use[MOST_DEVICES];
    const char *_Atomic sampler;            /* its name, while the last line is owed */
    struct observed_node *_Atomic observed; /* where the decision has not looked at the node */
};

struct process_state {
    _Atomic enum stage stage;
    struct decision *_Atomic decision; /* from STAGE_DECIDED on */
    atomic_int lock_holder;
    atomic_bool has_closed_pool;

    atomic_bool has_started_cuda; /* the program itself, in a process that has a decision */
    atomic_bool driver_has_read_list, mpi_has_started_driver;
    device_slot late_device; /* the first of a list that came after we had started the driver */
    const char *_Atomic late_list; /* the same list, while its other numbers may yet do harm */

    atomic_bool context_waits; /* for its first user */
    atomic_bool context_exists, adoption_failed;
    device_slot unused_context; /* ours, which nobody has been handed or has retained */
    device_slot mpi_device;     /* whose context MPI took as it started */
    device_slot picked_device;
    atomic_bool has_picked, has_used_gpu, has_worked_beside_mpi;
    void *_Atomic last_set, *_Atomic last_pushed;

    _Atomic enum verdict verdict;
    atomic_bool has_shown_own_order, was_redirected;
    void *_Atomic context_0, *_Atomic own_context; /* primary handles, under a redirect */
    struct asker askers[MOST_ASKERS];
    atomic_int asker_count;

    struct report_state report;
};

struct thread_state {
    /* Whose calls these are. That is true of the stack, which a fork copies. */
    struct {
        bool is_choosing; /* inside process_set_up */
        int own_calls;    /* we call the driver through what may lead back to our hooks */
        int mpi_depth;    /* inside MPI's start */
    } stack;
    bool mpi_is_watched, mpi_has_asked;
    int mpi_start_device;
    bool has_had_context;
    unsigned recent_calls;       /* their handlers, CALL_BITS each, the latest lowest */
    unsigned has_named, named_0; /* a bit for each asker: as hears_0, for this thread alone */
};

extern struct process_state process;
extern _Thread_local struct thread_state thread;

#endif
