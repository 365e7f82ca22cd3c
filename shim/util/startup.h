/* Marks what every process touches, even one that uses neither MPI nor CUDA. The linker keeps it
 * together, so that such a process faults fewer pages in. */
#ifndef GPUAFFINITY_STARTUP_H
#define GPUAFFINITY_STARTUP_H

#define STARTUP_CODE __attribute__((hot))
#define STARTUP_DATA __attribute__((section(".data")))

#endif
