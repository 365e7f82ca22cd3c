#include "state.h"

struct process_state process;
_Thread_local struct thread_state thread;
