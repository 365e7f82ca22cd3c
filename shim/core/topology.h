/* A node as plain data. The locality module reads it with hwloc; everything else works on this. */
#ifndef GPUAFFINITY_TOPOLOGY_H
#define GPUAFFINITY_TOPOLOGY_H

#include "gpu.h"
#include "notes.h"
#include "numbers.h"

#define TOPOLOGY_MODULE "libgpuaffinity-locality.so"

/* Renamed whenever a struct below changes, so that a stale module is refused. */
#define TOPOLOGY_READER gpuaffinity_read_topology_1

/* Cores are in the order of the machine's tree, so any part of the machine is a run of them. */
struct span {
    int first, count;
};

/* Only those in the job's cpuset. All numbers are the operating system's. */
struct core {
    struct numbers cpus;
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
    bool is_infiniband, is_down;
};

struct topology {
    struct core *cores;             /* at least one */
    struct pci_device *gpus, *nics; /* in PCI order */
    int core_count, gpu_count, nic_count;
    struct numbers numa; /* all nodes, with or without CPUs */
};

struct topology_request {
    const char *xml; /* NULL for this node */
    bool wants_nics;
    char **environment; /* hwloc's own: the program's stays as it is */
    struct arena *arena;
    void *(*allocate)(struct arena *arena, size_t count, size_t size);
};

/* The module's one function. Returns 0 or an errno value. */
typedef int topology_reader(const struct topology_request *request, struct topology *topology);

/* Reads `xml`, or this node, through the module in `library_directory`. Returns NULL on failure,
 * with the cause and cure in *problem. */
const struct topology *topology_load(struct arena *arena, const char *library_directory,
                                     const char *xml, bool wants_nics, const char **problem);

const char *topology_damage_message(struct arena *arena, const char *xml);

/* The GPU's device, or NULL if the topology does not have its PCI address. */
const struct pci_device *topology_find(const struct topology *topology, const struct gpu *gpu);

/* The cores nearest to a group: all of them for an empty group or an unknown GPU. */
struct span topology_span(const struct topology *topology, struct group group);

/* The places of the cores that have one of the CPUs. */
struct numbers topology_cores_of(struct arena *arena, const struct topology *topology,
                                 const struct numbers *cpus);

/* All CPUs of the cores at these places. */
struct numbers topology_cpus_of(struct arena *arena, const struct topology *topology,
                                const struct numbers *cores);

struct numbers topology_all_cpus(struct arena *arena, const struct topology *topology);

enum { DISTANCE_NEAR, DISTANCE_OVERLAP, DISTANCE_FAR /* and beyond */ };

/* How far cores are from a group's first GPU. An empty set of cores is near to all. */
int topology_distance(const struct topology *topology, const struct numbers *cores,
                      struct group group);

#endif
