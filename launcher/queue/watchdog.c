#include "watchdog.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_S = 12 };

/* Before glibc 2.34, its own functions for timers would need librt. */
void watchdog_renew(void)
{
    static int timer;
    static bool exists;
    /* An alarm would not do, since a stopped process takes no other signal. */
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    exists = exists || syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0;
    if (exists)
        syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_sec = PATIENCE_S},
                NULL);
}
