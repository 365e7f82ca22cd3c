/* The GPUs that a job may use on this node: those in the CUDA_VISIBLE_DEVICES that it inherited, or
 * else all that NVML can reach. A rank is never given any other. An empty set is no error. */
#ifndef GPUAFFINITY_GPU_SET_H
#define GPUAFFINITY_GPU_SET_H

#include "driver.h"
#include "nvml.h"
#include "util/environment.h"
#include "util/string_list.h"

enum gpu_set_source {
    SET_NO_DRIVER,
    SET_INHERITED, /* CUDA_VISIBLE_DEVICES */
    SET_NODE,      /* all that NVML lists */
    SET_DRIVER,    /* only a started driver can tell, which is too late for a mask */
};

struct gpu_set {
    enum gpu_set_source source;
    struct gpu_list granted; /* each with its entry; no prohibited GPU, and none in MIG mode */
    struct gpu_list node;    /* all reachable GPUs, if they are known */
    bool node_is_known;
    int device_count;    /* what the program would have counted */
    bool needs_new_list; /* without one, the driver would not show `granted` as it stands */
    bool is_renumbered;  /* the GPUs differ in model, and the driver has said how it counts them */
    bool under_mps, served_is_known;
    bool daemon_is_ours;    /* so nobody has chosen it for a method */
    int cuda_version;       /* the latest that the driver supports, such as 13000; or 0 */
    bool sees_one_instance; /* of MIG, however many are listed, as before driver 570 */
};

/* Pure. `inherited` is CUDA_VISIBLE_DEVICES, read as the driver reads it, or NULL if that is unset.
 * `node` is NULL if NVML cannot tell. With both NULL, the source is SET_DRIVER and it is empty. */
struct gpu_set gpu_set_build(struct arena *arena, const char *inherited,
                             const struct gpu_list *node, bool under_mps,
                             struct diagnostics *diagnostics);

/* The same for this node. Never starts the driver. */
struct gpu_set gpu_set_discover(struct arena *arena, const char *inherited,
                                const struct driver *driver, unsigned nvml_extras, bool under_mps,
                                struct diagnostics *diagnostics);

/* Whether the driver may count the node's GPUs in another order than PCI's, as it does by default
 * where their models differ. */
bool gpu_set_has_unknown_order(const struct gpu_set *set);

/* Builds the set anew, for a driver that counts the node's GPUs in the order of `uuids`. Where
 * nothing is inherited, they stay in PCI order unless `follows_driver`. */
void gpu_set_renumber(struct arena *arena, struct gpu_set *set, const char *inherited,
                      const struct string_list *uuids, bool follows_driver);

/* Starts the driver and makes its devices the set, with their ordinals as entries. */
void gpu_set_ask_driver(struct arena *arena, struct gpu_set *set, const struct driver *driver,
                        struct diagnostics *diagnostics);

/* Makes the set the GPUs that an MPS daemon serves. `entries` is the list that gave a client these,
 * or NULL to name them by UUID. */
void gpu_set_keep_served(struct arena *arena, struct gpu_set *set, const struct string_list *uuids,
                         const char *entries);

/* Whether one process can see all of these at once. It sees one compute instance of a MIG GPU
 * instance, and no whole GPU beside an instance. */
bool gpu_set_can_show(const struct gpu_set *set, struct gpu_group group);

/* Why there is no usable GPU, as a clause. */
const char *gpu_set_why_empty(const struct gpu_set *set, const struct driver *driver);

#endif
