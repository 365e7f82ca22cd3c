/* Places for separate runs. Beside its claim on each GPU, a run shows its limits and its
 * process. A GPU has a place for another run if that keeps everybody's `max-per-gpu`, and if its
 * `gpu-memory` is neither promised nor in use. Nothing here waits. */
#ifndef GPUAFFINITY_PLACES_H
#define GPUAFFINITY_PLACES_H

#include "claim_store.h"
#include "node.h"
#include "util/procfs.h"

/* 0 stands for no limit. */
struct limits {
    int cap, mib;
};

/* Who looks for a place. */
struct place_request {
    const struct node *node;
    struct limits limits;
    unsigned family;            /* the same for the workers of one pool; 0 for others */
    struct process_id ancestor; /* whose place it has taken over, or all zero */
    const char *ancestor_gpu;   /* where that place is, in case the ancestor shows no limits */
    int ancestor_slot;
    bool passes_cap;
};

struct shown_limits {
    int slot;
    struct limits limits;
    unsigned family;
    struct process_id process;
};

/* One GPU as a request finds it. The figures leave out the request's own slot. */
struct gpu_load {
    const struct gpu *gpu;
    struct shown_limits *holders; /* an ancestor and its successor have the same slot */
    int holder_count;
    int runs, cap; /* the claims on it, and the lowest `max-per-gpu` among them */
    int free_slot, own_slot, own_mib; /* the own slot is UNKNOWN if there is none */
    int spare_mib, most_mib;          /* now, and once those that show limits have ended */
};

/* `names` is from node_socket_list. */
struct gpu_load places_measure(struct arena *arena, const struct place_request *request,
                               const struct string_list *names, const struct gpu *gpu);

bool places_has_slot(const struct gpu_load *load, int cap);
bool places_has_memory(const struct place_request *request, const struct gpu_load *load);
bool places_has_room(const struct place_request *request, const struct gpu_load *load);

/* The request's `max-per-gpu` on this GPU, which in exclusive mode may be 1. */
int places_cap(const struct place_request *request, const struct gpu *gpu);

/* Takes a place on each of these GPUs, and fills in their own slots. It is SLOT_IN_USE if a race
 * has left no room. Unless it is SLOT_TAKEN_NOW, the caller must give back what was taken. It
 * measures them again, by `names` as it lists them afterwards. */
enum slot_result places_take(struct arena *arena, const struct place_request *request,
                             struct gpu_load *loads, int count, struct string_list *names);

#endif
