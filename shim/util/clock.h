/* Deadlines, so that no wait inside someone else's process is without an end. */
#ifndef GPUAFFINITY_CLOCK_H
#define GPUAFFINITY_CLOCK_H

#include <poll.h>
#include <stdbool.h>
#include <time.h>

static inline long long clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* Sleeps for `ms` between two tries. False, at once, if the deadline has passed. */
static inline bool clock_pause(int ms, long long deadline)
{
    return clock_ms() < deadline && (poll(NULL, 0, ms), true);
}

/* Whether the descriptor became readable before the deadline. */
static inline bool clock_await(int descriptor, long long deadline)
{
    for (long long left; (left = deadline - clock_ms()) > 0;)
        if (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, (int)left) > 0)
            return true;
    return false;
}

#endif
