#include "draw.h"

#include "layout.h"

#include <string.h>

enum { ANY = -1 };

/* A NUMA node within a socket, a whole socket, or the whole machine. */
struct region {
    int package, numa;
};

struct picture {
    struct text *text;
    const struct topology *topology;
    const struct gpu_list *gpus;
    const struct drawn_rank *ranks;
    int rank_count;
    int *core_of_cpu; /* indexed by CPU number, up to highest_cpu; the core's position + 1 */
    int highest_cpu;
    struct region *rank_regions; /* the smallest that holds all of each rank's cores */
};

static bool same_region(struct region a, struct region b)
{
    return a.package == b.package && a.numa == b.numa;
}

static struct region widened(struct region region, const struct core *core)
{
    if (region.package != core->package)
        return (struct region){ANY, ANY};
    return (struct region){region.package, region.numa == core->numa ? region.numa : ANY};
}

static struct region region_of_span(const struct topology *topology, struct span span)
{
    const struct core *cores = topology->cores + span.first;
    struct region region = {cores->package, cores->numa};
    for (int i = 1; i < span.count; i++)
        region = widened(region, &cores[i]);
    return region;
}

static struct region region_of_cpus(const struct picture *picture, const struct number_set *cpus)
{
    struct region region = {ANY, ANY};
    bool is_first = true;
    for (int i = 0; i < cpus->count && cpus->items[i] <= picture->highest_cpu; i++) {
        if (!picture->core_of_cpu[cpus->items[i]])
            continue;
        const struct core *core =
            &picture->topology->cores[picture->core_of_cpu[cpus->items[i]] - 1];
        region = is_first ? (struct region){core->package, core->numa} : widened(region, core);
        is_first = false;
    }
    return region;
}

/* The local ranks that have this GPU, or an instance of it. */
static struct number_set draw_ranks_on(struct arena *arena, const struct gpu *gpu,
                                       const struct drawn_rank *ranks, int rank_count)
{
    struct number_set holders = {0};
    for (int rank = 0; rank < rank_count; rank++) {
        for (int i = 0; i < ranks[rank].group.count; i++) {
            const struct gpu *held = ranks[rank].group.gpus[i];
            if (held == gpu || (gpu->index >= 0 && held->index == gpu->index && !gpu->is_instance))
                number_set_add(arena, &holders, rank);
        }
    }
    return holders;
}

static void draw_line(const struct picture *picture, const char *indent, const char *line)
{
    struct arena *arena = picture->text->arena;
    layout_wrap(picture->text, indent, arena_printf(arena, "%s    ", indent), line);
}

static const char *ranks_phrase(struct arena *arena, const struct number_set *ranks)
{
    return arena_printf(arena, "rank%s %s", ranks->count > 1 ? "s" : "",
                        number_set_format(arena, ranks));
}

static void draw_gpu(const struct picture *picture, const char *indent, const struct gpu *gpu)
{
    struct arena *arena = picture->text->arena;
    struct number_set ranks = draw_ranks_on(arena, gpu, picture->ranks, picture->rank_count);
    struct text line = text_new(arena);
    text_printf(&line, "GPU %-2d %s", gpu->index, gpu->pci ? gpu->pci : "");
    if (picture->rank_count)
        text_printf(&line, "  %s", ranks.count ? ranks_phrase(arena, &ranks) : "idle");
    draw_line(picture, indent, line.data);
}

static void draw_contents(const struct picture *picture, struct region region, const char *indent)
{
    struct arena *arena = picture->text->arena;
    const struct topology *topology = picture->topology;
    struct number_set ranks = {0};
    for (int rank = 0; rank < picture->rank_count; rank++)
        if (picture->ranks[rank].cpus.count && same_region(picture->rank_regions[rank], region))
            number_set_add(arena, &ranks, rank);
    if (ranks.count)
        draw_line(picture, indent,
                  arena_printf(arena, "on these cores: %s", ranks_phrase(arena, &ranks)));

    for (int i = 0; i < picture->gpus->count; i++) {
        const struct gpu *gpu = &picture->gpus->items[i];
        struct span span = topology_span(topology, (struct gpu_group){&gpu, 1});
        if (!gpu->is_instance && same_region(region_of_span(topology, span), region))
            draw_gpu(picture, indent, gpu);
    }
    for (int i = 0; i < topology->nic_count; i++) {
        const struct pci_device *nic = &topology->nics[i];
        if (same_region(region_of_span(topology, nic->rings[0]), region))
            draw_line(picture, indent,
                      arena_printf(arena, "card   %s  %s (%s%s)", nic->pci, nic->name,
                                   nic->is_infiniband ? "InfiniBand" : "Ethernet",
                                   nic->is_down ? ", down" : ""));
    }
}

static struct number_set cores_at(struct arena *arena, const struct topology *topology,
                                  struct region region)
{
    struct number_set cores = {0};
    for (int i = 0; i < topology->core_count; i++)
        if (topology->cores[i].package == region.package &&
            (region.numa == ANY || topology->cores[i].numa == region.numa))
            number_set_add(arena, &cores, i);
    return cores;
}

static void draw_socket(const struct picture *picture, int package)
{
    struct arena *arena = picture->text->arena;
    const struct topology *topology = picture->topology;
    struct number_set own = cores_at(arena, topology, (struct region){package, ANY}), nodes = {0};
    for (int i = 0; i < own.count; i++)
        number_set_add(arena, &nodes, topology->cores[own.items[i]].numa);
    number_set_sort(&nodes);
    if (!nodes.count)
        return;

    text_printf(picture->text, "Socket %d\n", package);
    draw_contents(picture, (struct region){package, ANY}, "|   ");
    for (int i = 0; i < nodes.count; i++) {
        struct region region = {package, nodes.items[i]};
        struct number_set cores = cores_at(arena, topology, region);
        struct number_set cpus = topology_cpus_of(arena, topology, &cores);
        const char *indent = i + 1 < nodes.count ? "|     " : "      ";
        layout_wrap(picture->text, i + 1 < nodes.count ? "|-- " : "`-- ", indent,
                    arena_printf(arena, "NUMA node %d: %d core%s, CPUs %s", region.numa,
                                 cores.count, cores.count > 1 ? "s" : "",
                                 number_set_format(arena, &cpus)));
        draw_contents(picture, region, indent);
    }
}

void draw_node(struct text *text, const struct topology *topology, const struct gpu_list *gpus,
               const struct drawn_rank *ranks, int rank_count)
{
    struct picture picture = {text, topology, gpus, ranks, rank_count, NULL, 0, NULL};
    int last_package = 0;
    for (int i = 0; i < topology->core_count; i++) {
        const struct core *core = &topology->cores[i];
        last_package = core->package > last_package ? core->package : last_package;
        for (int j = 0; j < core->cpus.count; j++)
            if (core->cpus.items[j] > picture.highest_cpu)
                picture.highest_cpu = core->cpus.items[j];
    }
    picture.core_of_cpu = arena_alloc(text->arena, picture.highest_cpu + 1, sizeof(int));
    for (int i = 0; i < topology->core_count; i++)
        for (int j = 0; j < topology->cores[i].cpus.count; j++)
            picture.core_of_cpu[topology->cores[i].cpus.items[j]] = i + 1;
    picture.rank_regions = arena_alloc(text->arena, rank_count, sizeof(struct region));
    for (int rank = 0; rank < rank_count; rank++)
        picture.rank_regions[rank] = region_of_cpus(&picture, &ranks[rank].cpus);

    for (int package = 0; package <= last_package; package++)
        draw_socket(&picture, package);
    struct text rest = text_new(text->arena);
    picture.text = &rest;
    draw_contents(&picture, (struct region){ANY, ANY}, "      ");
    if (rest.length)
        text_printf(text, "Across sockets\n%s", rest.data);
}
