/* A node's cores, NUMA nodes, GPUs and network cards as plain data, and questions about what is
 * near what. The locality module reads it with hwloc; nothing else knows of hwloc. */
#ifndef GPUAFFINITY_TOPOLOGY_H
#define GPUAFFINITY_TOPOLOGY_H

#include "gpu.h"
#include "util/diagnostics.h"
#include "util/number_set.h"

#define TOPOLOGY_MODULE "libgpuaffinity-locality.so"

/* Renamed whenever a struct below changes, so that a stale module is refused. */
#define TOPOLOGY_READER gpuaffinity_read_topology_4

/* Cores are in the order of the machine's tree, so any part of the machine is a run of them. */
struct span {
    int first, count;
};

/* Only those in the job's cpuset. All numbers are the operating system's. */
struct core {
    struct number_set cpus;
    int package, numa;
};

/* A GPU or an RDMA card. */
struct pci_device {
    const char *pci, *name, *uuid;
    struct span *rings; /* its nearest cores, then ever wider spans up to all; at least one */
    int ring_count;
    unsigned long long *path; /* ids of the objects from the machine down to it */
    int depth;
    int port;
    float link_speed; /* of PCIe, in GB/s; 0 if it is not known */
    bool is_infiniband, is_down;
};

struct topology {
    struct core *cores;             /* at least one */
    struct pci_device *gpus, *nics; /* in PCI order */
    int core_count, gpu_count, nic_count;
    struct number_set numa; /* all nodes, with or without CPUs */
};

struct topology_request {
    const char *xml; /* a recording's text; NULL to ask the kernel */
    size_t xml_length;
    bool wants_nics;
    bool is_this_node;  /* so the job's cpuset applies to the recording */
    char **environment; /* hwloc's own: the program's stays as it is */
    struct arena *arena;
    void *(*allocate)(struct arena *arena, size_t count, size_t size);
};

/* The module's one function. Returns 0 or an errno value. */
typedef int topology_reader(const struct topology_request *request, struct topology *topology);

/* Reads `xml`, or this node, through the module in `library_directory`. Returns NULL on failure,
 * with an error in the diagnostics. */
const struct topology *topology_load(struct arena *arena, const char *library_directory,
                                     const char *xml, bool wants_nics,
                                     struct diagnostics *diagnostics);

/* The error for a recording that hwloc cannot make sense of. */
void topology_fail_as_damaged(struct arena *arena, const char *xml,
                              struct diagnostics *diagnostics);

/* The GPU's device, or NULL if the topology does not have its PCI address. */
const struct pci_device *topology_find(const struct topology *topology, const struct gpu *gpu);

/* The cores nearest to a group: all of them for an empty group or an unknown GPU. */
struct span topology_span(const struct topology *topology, struct gpu_group group);

/* The positions of the cores that have one of the CPUs. */
struct number_set topology_cores_of(struct arena *arena, const struct topology *topology,
                                    const struct number_set *cpus);

/* All CPUs of the cores at these positions. */
struct number_set topology_cpus_of(struct arena *arena, const struct topology *topology,
                                   const struct number_set *cores);

struct number_set topology_all_cpus(struct arena *arena, const struct topology *topology);

enum { DISTANCE_NEAR, DISTANCE_OVERLAP, DISTANCE_FAR /* and beyond */ };

/* How far cores are from a group's first GPU. An empty set of cores is near to all. */
int topology_distance(const struct topology *topology, const struct number_set *cores,
                      struct gpu_group group);

#endif
