/* The set: the GPUs that this process inherited, and may not leave. */
#ifndef GPUAFFINITY_SET_H
#define GPUAFFINITY_SET_H

#include "driver.h"
#include "nvml.h"

#define VISIBLE_VARIABLE "CUDA_VISIBLE_DEVICES"

enum set_source {
    SET_NO_DRIVER,
    SET_INHERITED, /* CUDA_VISIBLE_DEVICES */
    SET_NODE,      /* all that NVML lists */
    SET_DRIVER,    /* only a started driver can tell, which is too late for a mask */
};

struct set {
    enum set_source source;
    struct gpus usable; /* each with its entry; no prohibited GPU, and none in MIG mode */
    struct gpus node;   /* all reachable GPUs, if they are known */
    bool node_is_known;
    int device_count; /* what the program would have counted */
    bool under_mps;
};

/* Pure. `inherited` is CUDA_VISIBLE_DEVICES, read as the driver reads it, or NULL if that is unset.
 * `node` is NULL if NVML cannot tell. With both NULL, the source is SET_DRIVER and it is empty. */
struct set set_build(const char *inherited, const struct gpus *node, bool under_mps,
                     struct notes *notes);

/* The same for this node. Never starts the driver. */
struct set set_discover(const char *inherited, const struct driver *driver, unsigned nvml_extras,
                        struct notes *notes);

/* Starts the driver and makes its devices the set, with their ordinals as entries. */
void set_ask_driver(struct set *set, const struct driver *driver, struct notes *notes);

/* Why there is no usable GPU, as a clause. */
const char *set_why_empty(const struct set *set, const struct driver *driver);

#endif
