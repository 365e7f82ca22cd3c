/* A helper that is stopped, or hangs in NVML, would hold up its waiters for ever. So the kernel
 * kills it unless it renews this in time, and the waiters start another. */
#ifndef GPUAFFINITY_QUEUE_WATCHDOG_H
#define GPUAFFINITY_QUEUE_WATCHDOG_H

void watchdog_renew(void);

#endif
