/* What `cpus`, `memory` and `nic` come to for one rank. Pure. */
#ifndef GPUAFFINITY_LOCALITY_H
#define GPUAFFINITY_LOCALITY_H

#include "claim.h"
#include "topology.h"

/* What all of a node's ranks have in common. */
struct locality {
    const struct topology *topology; /* NULL if it is not loaded: then nothing is bound */
    const struct settings *settings;
    struct list cpus, memory, nics;
    /* Who is expected on the node, and what each gets. */
    struct group *seats;
    int seat_count;
    int group_count, seats_per_group; /* 0 where seat N is local rank N */
    struct numbers *cores;
    const struct pci_device **cards;
};

/* Empty sets and NULL mean that the rank keeps what it has. */
struct binding {
    struct numbers cpus, numa;
    struct names nics;
    const char *ucx_devices; /* the cards with their ports */
};

/* The first setting that needs the topology, else KEY_COUNT. */
enum key locality_needed_by(const struct settings *settings, const struct scheme *scheme);

/* Fails through the notes on a list that names what the node does not have. */
bool locality_build(struct locality *locality, const struct topology *topology,
                    const struct settings *settings, const struct scheme *scheme,
                    const struct rank *rank, struct notes *notes);

/* For `choose`: the distance of each of the scheme's groups from the CPUs, or NULL. */
const int *locality_distances(struct arena *arena, const struct locality *locality,
                              const struct scheme *scheme, const struct numbers *cpus);

/* `group` is what the claim got, and `cpus` what the launcher bound the rank to. Notes for the
 * report a rank that ends up far from its GPU. */
struct binding locality_bind(const struct locality *locality, const struct rank *rank,
                             struct group group, struct claim claim, const struct numbers *cpus,
                             struct notes *notes);

#endif
