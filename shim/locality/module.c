/* Reads a topology with hwloc 2 and hands it over as the plain data of gpu/topology.h. It runs in
 * a link-map namespace of its own, with its own libc, and is unloaded straight afterwards. */
#include "gpu/topology.h"

#include <errno.h>
#include <hwloc.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { VENDOR_NVIDIA = 0x10de, CLASS_DISPLAY = 0x03, CLASS_IB = 0x0207, CLASS_IB_BUS = 0x0c06 };

struct reader {
    const struct topology_request *request;
    hwloc_topology_t hwloc;
    int core_depth;
    struct topology *topology;
};

static void *allocate(const struct reader *reader, size_t count, size_t size)
{
    return reader->request->allocate(reader->request->arena, count, size);
}

static const char *copy(const struct reader *reader, const char *text)
{
    return text ? memcpy(allocate(reader, strlen(text) + 1, 1), text, strlen(text)) : NULL;
}

static struct number_set numbers_of(const struct reader *reader, hwloc_const_bitmap_t bitmap)
{
    int weight = hwloc_bitmap_weight(bitmap);
    struct number_set numbers = {allocate(reader, weight > 0 ? weight : 0, sizeof(int)), 0};
    for (int bit = -1; numbers.count < weight;)
        numbers.items[numbers.count++] = bit = hwloc_bitmap_next(bitmap, bit);
    return numbers;
}

/* GPU memory, HBM and CXL have no CPUs but are shown beside the node that has: that is the one with
 * the lowest number. */
static int numa_of(const struct reader *reader, hwloc_obj_t core)
{
    int best = -1, best_width = 0;
    for (hwloc_obj_t node = NULL;
         (node = hwloc_get_next_obj_by_type(reader->hwloc, HWLOC_OBJ_NUMANODE, node));) {
        int width = hwloc_bitmap_weight(node->cpuset), number = (int)node->os_index;
        if (!hwloc_bitmap_intersects(node->cpuset, core->cpuset) ||
            (node->subtype && strcmp(node->subtype, "GPUMemory") == 0))
            continue;
        if (best < 0 || width < best_width || (width == best_width && number < best)) {
            best = number;
            best_width = width;
        }
    }
    return best < 0 ? hwloc_bitmap_first(hwloc_topology_get_topology_nodeset(reader->hwloc)) : best;
}

static void read_cores(const struct reader *reader)
{
    struct topology *topology = reader->topology;
    topology->cores = allocate(reader, hwloc_get_nbobjs_by_depth(reader->hwloc, reader->core_depth),
                               sizeof(struct core));
    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_by_depth(reader->hwloc, reader->core_depth, core));) {
        hwloc_obj_t package =
            hwloc_get_ancestor_obj_by_type(reader->hwloc, HWLOC_OBJ_PACKAGE, core);
        if (!hwloc_bitmap_iszero(core->cpuset))
            topology->cores[topology->core_count++] =
                (struct core){numbers_of(reader, core->cpuset),
                              package ? (int)package->logical_index : 0, numa_of(reader, core)};
    }
    topology->numa = numbers_of(reader, hwloc_topology_get_topology_nodeset(reader->hwloc));
}

static struct span span_of(const struct topology *topology, hwloc_const_cpuset_t cpuset)
{
    struct span span = {0};
    for (int i = 0; i < topology->core_count; i++) {
        const struct number_set *cpus = &topology->cores[i].cpus;
        if (cpus->count && hwloc_bitmap_isset(cpuset, cpus->items[0])) {
            span.first = span.count ? span.first : i;
            span.count = i - span.first + 1;
        }
    }
    return span;
}

static struct pci_device describe(const struct reader *reader, hwloc_obj_t pci)
{
    const struct hwloc_pcidev_attr_s *attributes = &pci->attr->pcidev;
    char address[32];
    snprintf(address, sizeof address, "%04x:%02x:%02x.%x", (unsigned)attributes->domain,
             attributes->bus, attributes->dev, attributes->func);
    struct pci_device device = {
        .pci = copy(reader, address), .port = 1, .link_speed = attributes->linkspeed};
    for (hwloc_obj_t object = pci; object; object = object->parent)
        device.depth++;
    device.path = allocate(reader, device.depth, sizeof *device.path);
    device.rings = allocate(reader, device.depth, sizeof *device.rings);

    int level = device.depth, width = 0;
    for (hwloc_obj_t object = pci; object; object = object->parent) {
        device.path[--level] = object->gp_index;
        struct span span = !object->parent  ? (struct span){0, reader->topology->core_count}
                           : object->cpuset ? span_of(reader->topology, object->cpuset)
                                            : (struct span){0};
        if (span.count > width) { /* skips the parts that lie outside the job's cpuset */
            device.rings[device.ring_count++] = span;
            width = span.count;
        }
    }
    return device;
}

static const char *find_info(hwloc_obj_t pci, const char *name)
{
    const char *value = hwloc_obj_get_info_by_name(pci, name);
    for (hwloc_obj_t child = pci->io_first_child; child && !value; child = child->next_sibling)
        value = hwloc_obj_get_info_by_name(child, name);
    return value;
}

static struct pci_device describe_gpu(const struct reader *reader, hwloc_obj_t pci)
{
    struct pci_device gpu = describe(reader, pci);
    const char *model = find_info(pci, "GPUModel");
    gpu.name = copy(reader, model ? model : find_info(pci, "PCIDevice"));
    gpu.uuid = copy(reader, find_info(pci, "NVIDIAUUID"));
    return gpu;
}

static const char *port_info(hwloc_obj_t card, int port, const char *what)
{
    char name[32];
    snprintf(name, sizeof name, "Port%d%s", port, what);
    return hwloc_obj_get_info_by_name(card, name);
}

static struct pci_device describe_nic(const struct reader *reader, hwloc_obj_t card)
{
    struct pci_device nic = describe(reader, card->parent);
    nic.name = copy(reader, card->name);
    int port = 1;
    while (port_info(card, port, "State") && strcmp(port_info(card, port, "State"), "4") != 0)
        port++;
    if (port_info(card, port, "State"))
        nic.port = port;
    else /* A recording shows the links as they were then, which says nothing about today. */
        nic.is_down = port > 1 && !reader->request->xml;

    const char *lid = port_info(card, nic.port, "LID"); /* Ethernet ports have 0 */
    unsigned class = card->parent->attr->pcidev.class_id;
    nic.is_infiniband =
        class == CLASS_IB || class == CLASS_IB_BUS || (lid && strcmp(lid, "0x0") != 0);
    return nic;
}

static int by_pci(const void *a, const void *b)
{
    const struct pci_device *left = a, *right = b;
    return gpu_compare_pci(left->pci, right->pci);
}

static void read_devices(const struct reader *reader)
{
    struct topology *topology = reader->topology;
    topology->gpus = allocate(reader, hwloc_get_nbobjs_by_type(reader->hwloc, HWLOC_OBJ_PCI_DEVICE),
                              sizeof(struct pci_device));
    for (hwloc_obj_t pci = NULL; (pci = hwloc_get_next_pcidev(reader->hwloc, pci));)
        if (pci->attr->pcidev.vendor_id == VENDOR_NVIDIA &&
            pci->attr->pcidev.class_id >> 8 == CLASS_DISPLAY)
            topology->gpus[topology->gpu_count++] = describe_gpu(reader, pci);
    qsort(topology->gpus, topology->gpu_count, sizeof(struct pci_device), by_pci);

    topology->nics = allocate(reader, hwloc_get_nbobjs_by_type(reader->hwloc, HWLOC_OBJ_OS_DEVICE),
                              sizeof(struct pci_device));
    for (hwloc_obj_t card = NULL; (card = hwloc_get_next_osdev(reader->hwloc, card));)
        if (card->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS && card->name &&
            card->parent->type == HWLOC_OBJ_PCI_DEVICE)
            topology->nics[topology->nic_count++] = describe_nic(reader, card);
    qsort(topology->nics, topology->nic_count, sizeof(struct pci_device), by_pci);
}

static int load(struct reader *reader)
{
    const struct topology_request *request = reader->request;
    hwloc_topology_set_icache_types_filter(reader->hwloc, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_cache_types_filter(reader->hwloc, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_io_types_filter(reader->hwloc, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (!request->wants_nics)
        hwloc_topology_set_type_filter(reader->hwloc, HWLOC_OBJ_OS_DEVICE,
                                       HWLOC_TYPE_FILTER_KEEP_NONE);
    if (request->xml && request->is_this_node)
        hwloc_topology_set_flags(reader->hwloc,
                                 HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                     HWLOC_TOPOLOGY_FLAG_THISSYSTEM_ALLOWED_RESOURCES);
    if ((request->xml && hwloc_topology_set_xmlbuffer(reader->hwloc, request->xml,
                                                      (int)request->xml_length + 1) != 0) ||
        hwloc_topology_load(reader->hwloc) != 0)
        return errno ? errno : EINVAL;

    reader->core_depth = hwloc_get_type_or_below_depth(reader->hwloc, HWLOC_OBJ_CORE);
    read_cores(reader);
    if (!reader->topology->core_count || !reader->topology->numa.count)
        return EINVAL;
    read_devices(reader);
    return 0;
}

__attribute__((visibility("default"))) topology_reader TOPOLOGY_READER;

int TOPOLOGY_READER(const struct topology_request *request, struct topology *topology)
{
    environ = request->environment;
    struct reader reader = {.request = request, .topology = topology};
    if (hwloc_topology_init(&reader.hwloc) != 0)
        return ENOMEM;
    int error = load(&reader);
    hwloc_topology_destroy(reader.hwloc);
    return error;
}
