/* Knows the communication libraries: MPI, UCX, libfabric, NCCL and NVSHMEM. They deal in real GPUs,
 * so they always hear true device numbers, and nothing that they do counts as the program's. */
#ifndef GPUAFFINITY_COMMUNICATION_H
#define GPUAFFINITY_COMMUNICATION_H

#include <stdbool.h>

bool communication_is_library(const char *path);

/* Whether the code at this address belongs to one. Quick from the second time on. Keeps errno. */
bool communication_is_caller(const void *address);

#endif
