#include "watchdog.h"

#include <signal.h>
#include <stdbool.h>
#include <time.h>

enum { PATIENCE_S = 12 };

void watchdog_renew(void)
{
    static timer_t timer;
    static bool exists;
    /* An alarm would not do, since a stopped process takes no other signal. */
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    exists = exists || timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
    if (exists)
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = PATIENCE_S}, NULL);
}
