#include "state.h"

#include "util/startup.h"

#include <pthread.h>

STARTUP_DATA struct process_state process;
_Thread_local struct thread_state thread;

static void reset(void)
{
    process = (struct process_state){0};
    thread = (struct thread_state){.stack = thread.stack};
}

__attribute__((constructor)) static void reset_in_children(void)
{
    pthread_atfork(NULL, NULL, reset);
}
