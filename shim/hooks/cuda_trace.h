/* Tells whether a process might use CUDA, so that one which cannot gets no context ahead of time.
 */
#ifndef GPUAFFINITY_CUDA_TRACE_H
#define GPUAFFINITY_CUDA_TRACE_H

#include <stdbool.h>

/* Whether the program or one of its first `library_count` libraries names NVIDIA's driver or
 * runtime. Communication libraries do not count. It reads 16 MiB at most, and so may miss a trace,
 * which only puts the context off until something asks. Keeps errno. */
bool cuda_trace_is_found(int library_count);

#endif
