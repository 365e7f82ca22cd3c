#include "topology.h"

#include <string.h>

const struct pci_device *topology_find(const struct topology *topology, const struct gpu *gpu)
{
    for (int i = 0; gpu->pci && i < topology->gpu_count; i++)
        if (strcmp(topology->gpus[i].pci, gpu->pci) == 0)
            return &topology->gpus[i];
    return NULL;
}

struct span topology_span(const struct topology *topology, struct gpu_group group)
{
    struct span all = {0, topology->core_count};
    int first = all.count, end = 0;
    for (int i = 0; i < group.count; i++) {
        const struct pci_device *device = topology_find(topology, group.gpus[i]);
        struct span span = device ? device->rings[0] : all;
        first = span.first < first ? span.first : first;
        end = span.first + span.count > end ? span.first + span.count : end;
    }
    return group.count ? (struct span){first, end - first} : all;
}

struct number_set topology_cores_of(struct arena *arena, const struct topology *topology,
                                    const struct number_set *cpus)
{
    struct number_set cores = {0};
    for (int core = 0; cpus->count && core < topology->core_count; core++)
        for (int i = 0; i < topology->cores[core].cpus.count; i++)
            if (number_set_contains(cpus, topology->cores[core].cpus.items[i]))
                number_set_add(arena, &cores, core);
    number_set_sort(&cores);
    return cores;
}

struct number_set topology_cpus_of(struct arena *arena, const struct topology *topology,
                                   const struct number_set *cores)
{
    struct number_set cpus = {0};
    for (int i = 0; i < cores->count; i++) {
        const struct number_set *own = &topology->cores[cores->items[i]].cpus;
        for (int j = 0; j < own->count; j++)
            number_set_add(arena, &cpus, own->items[j]);
    }
    number_set_sort(&cpus);
    return cpus;
}

struct number_set topology_all_cpus(struct arena *arena, const struct topology *topology)
{
    struct number_set cores = {0};
    for (int core = 0; core < topology->core_count; core++)
        number_set_add(arena, &cores, core);
    return topology_cpus_of(arena, topology, &cores);
}

int topology_distance(const struct topology *topology, const struct number_set *cores,
                      struct gpu_group group)
{
    const struct pci_device *device = group.count ? topology_find(topology, group.gpus[0]) : NULL;
    for (int ring = 0; device && ring < device->ring_count; ring++) {
        struct span span = device->rings[ring];
        int inside = number_set_count_below(cores, span.first + span.count) -
                     number_set_count_below(cores, span.first);
        if (inside && ring)
            return DISTANCE_FAR + span.count;
        if (inside)
            return inside == cores->count || inside == span.count ? DISTANCE_NEAR
                                                                  : DISTANCE_OVERLAP;
    }
    return DISTANCE_NEAR;
}
