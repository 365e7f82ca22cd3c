/* Included ahead of samples/hello.c, this makes it pick device "rank" and check that. */
#include <cuda_runtime.h>
#include <stdlib.h>

#define cudaMalloc(memory, size) (cudaSetDevice(rank) ? exit(1), 0 : cudaMalloc(memory, size))
