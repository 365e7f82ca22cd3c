/* What a node's collector and its workers say to each other, over SOCK_SEQPACKET. A rank first
 * sends its greeting, its worker then one answer unasked, and one more for each order. */
#ifndef GPUAFFINITY_PROTOCOL_H
#define GPUAFFINITY_PROTOCOL_H

#include "gpu/vendor_copies.h"

#include <stdbool.h>

struct greeting {
    int local, world;
};

/* What a rank's shared buffer holds follows from its seed. */
struct shared_buffer {
    struct cu_ipc_handle handle;
    unsigned long long seed;
};

struct order {
    enum { ORDER_HOST_COPIES, ORDER_READ } verb;
    struct shared_buffer source; /* to read */
};

/* Where a worker is. Texts that are not known are empty. */
struct seat {
    bool is_placed, needs_gpu, is_masked, has_mps;
    int index; /* of the GPU that was meant */
    char meant_pci[24], pci[24], identity[64], cpus[128];
};

struct answer {
    int error;     /* CUDA's, of `call` */
    char call[32]; /* empty if all went well */
    bool has_wrong_bytes;
    double speeds[2];            /* in GB/s: to and from the GPU, or of reading */
    struct seat seat;            /* in the first */
    struct shared_buffer shared; /* in that on host copies */
    int sharing_error;           /* likewise */
};

#endif
