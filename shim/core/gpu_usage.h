/* Keeps count of the GPUs that a process has used and of those that its last report named, so
 * that a report tells what happened. Not for several threads at once. */
#ifndef GPUAFFINITY_GPU_USAGE_H
#define GPUAFFINITY_GPU_USAGE_H

#include "report.h"

struct device_list {
    struct gpu_group group;
    int *devices; /* the driver's number for each */
    int count;
};

/* Starts as {0}, and is never freed. */
struct gpu_usage {
    struct arena arena;
    struct device_list used, named; /* the latest of the used comes first */
    struct gpu_group confirmed;     /* the rank's own, as the driver describes them */
    bool has_left;                  /* it has used one that is not its own */
};

/* Asks the started driver which GPU a device is. The result may live in `arena`. */
const struct gpu *gpu_usage_identify(struct arena *arena, const struct node *node,
                                     const struct placement *placement, int device,
                                     struct diagnostics *diagnostics);

/* The same for all of the rank's own. */
struct gpu_group gpu_usage_confirm(struct arena *arena, const struct node *node,
                                   const struct placement *placement,
                                   struct diagnostics *diagnostics);

/* Keeps a copy, unless the group is empty. */
void gpu_usage_set_confirmed(struct gpu_usage *usage, struct gpu_group confirmed);

/* Keeps a copy, and returns whether the last report left this GPU out. `is_renumbered` says that
 * the list of devices has changed since then. */
bool gpu_usage_add(struct gpu_usage *usage, const struct gpu *gpu, int device, bool is_renumbered);

/* Takes a device back that was only visited. */
void gpu_usage_remove(struct gpu_usage *usage, int device);

/* The GPUs for the next report: the rank's own while it keeps to them, else all that it
 * has used. */
struct gpu_group gpu_usage_name(struct gpu_usage *usage, const struct placement *placement);

/* Notes a rank that has left its GPU, or runs far from the one that it uses. `moved_to` is the
 * device that it got for device 0, or UNKNOWN. */
void gpu_usage_add_notes(struct arena *arena, const struct gpu_usage *usage,
                         const struct report *report, bool has_left_mpi, int moved_to,
                         struct diagnostics *diagnostics);

#endif
