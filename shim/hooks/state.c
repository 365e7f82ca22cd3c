#include "state.h"

#include "util/startup.h"

STARTUP_DATA struct process_state process;
_Thread_local struct thread_state thread;

void state_reset(void)
{
    process = (struct process_state){0};
    thread = (struct thread_state){.stack = thread.stack};
}
