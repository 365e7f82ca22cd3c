/* What the hooks remember of the process and of each thread. All zero is how both start. */
#ifndef GPUAFFINITY_STATE_H
#define GPUAFFINITY_STATE_H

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

enum verdict { VERDICT_OPEN, VERDICT_REDIRECTED, VERDICT_STANDS };

/* A runtime, or a caller of the driver, that has asked for device 0 and got the rank's GPU. */
struct asker {
    struct address_range code;
    atomic_bool is_listed;   /* set last */
    atomic_bool has_handles; /* it knows primary contexts without retaining them, as runtimes do */
    atomic_bool hears_0;     /* it last named the rank's GPU as 0, and not by its true number */
};
enum { MOST_ASKERS = 32, CALL_BITS = 8 };

struct process_state {
    atomic_bool
        has_old_runtime; /* from before CUDA 11.3, which gets every function through dlsym */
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
};

struct thread_state {
    int mpi_depth; /* inside MPI's start, where calls are MPI's and not the program's */
    bool mpi_is_watched, mpi_has_asked;
    int mpi_start_device;
    bool has_had_context;
    unsigned recent_calls;       /* their handlers, CALL_BITS each, the latest lowest */
    unsigned has_named, named_0; /* a bit for each asker: as hears_0, for this thread alone */
};

extern struct process_state process;
extern _Thread_local struct thread_state thread;

#endif
