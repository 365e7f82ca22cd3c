#include "state.h"

#include "util/startup.h"

#include <pthread.h>

STARTUP_DATA struct process_state process;
_Thread_local struct thread_state thread;

static void reset(void)
{
    bool is_locked_out =
        process.is_locked_out || (process.context_exists && !process.has_started_cuda &&
                                  !process.driver_has_read_list && !process.mpi_has_started_driver);
    process = (struct process_state){.is_forked = true,
                                     .is_without_cuda =
                                         process.is_without_cuda || process.driver_has_read_list,
                                     .is_locked_out = is_locked_out};
    thread = (struct thread_state){.stack = thread.stack};
}

__attribute__((constructor)) static void reset_in_children(void)
{
    pthread_atfork(NULL, NULL, reset);
}
