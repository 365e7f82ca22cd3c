/* Works out a rank's cores, NUMA nodes and network cards from the settings `cpus`, `memory`,
 * `nic` and `threads`, the topology and the rank's GPUs. It binds nothing itself. Pure. */
#ifndef GPUAFFINITY_BINDING_H
#define GPUAFFINITY_BINDING_H

#include "claim.h"
#include "gpu/topology.h"

/* What all of a node's ranks have in common. */
struct locality {
    const struct topology *topology; /* NULL if it is not loaded: then nothing is bound */
    const struct settings *settings;
    struct list cpus, memory, nics;
    /* The GPUs of each rank that is expected on the node; `cores` and `cards` have what it gets. */
    struct gpu_group *rank_groups;
    int rank_count;
    int group_count, ranks_per_group; /* 0 where entry N is local rank N */
    struct number_set *cores;
    struct number_set *cards; /* positions in topology->nics */
    int gpu_groups;
    bool counts_cores; /* some setting needs the counts in struct binding */
};

/* Empty sets and NULL mean that the rank keeps what it has. */
struct binding {
    struct number_set cpus, numa;
    struct string_list nics;
    const char *ucx_devices; /* the cards with their ports */
    int rank_index;          /* its position in locality->rank_groups, or UNKNOWN */
    /* threads.h fills these in. */
    int cores, threads; /* its part of the cores, and for OpenMP; 0 where nothing asks */
    bool binds_threads; /* to its cores, which no other rank has */
};

/* The first setting that needs the topology, else KEY_COUNT. */
enum key locality_needed_by(const struct settings *settings, const struct gpu_groups *groups);

/* Fails through the diagnostics on a list that names what the node does not have. */
bool locality_build(struct arena *arena, struct locality *locality, const struct topology *topology,
                    const struct settings *settings, const struct gpu_groups *groups,
                    const struct rank *rank, struct diagnostics *diagnostics);

/* For `choose`: the distance of each of the groups's groups from the CPUs, or NULL. */
const int *locality_distances(struct arena *arena, const struct locality *locality,
                              const struct gpu_groups *groups, const struct number_set *cpus);

/* `group` is what the claim got, `reach` the GPUs that the rank may use without meeting another,
 * and `cpus` what the launcher bound the rank to. Notes for the report a rank that ends up far from
 * its GPU. */
struct binding locality_bind(struct arena *arena, const struct locality *locality,
                             const struct rank *rank, struct gpu_group group,
                             struct gpu_group reach, struct claim claim,
                             const struct number_set *cpus, struct diagnostics *diagnostics);

#endif
