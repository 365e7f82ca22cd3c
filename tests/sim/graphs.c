/* The stand-in driver's graph nodes and virtual memory, as far as they name a device. Each kind
 * remembers only the last one made. */
#include "driver.h"

static struct cu_allocation_properties last_properties;
static struct rt_allocation_node last_node;
static struct rt_access last_access;

static int place(int device)
{
    ENTER(device);
    sim_record("place", sim_view.devices[device]->label);
    return 0;
}

int cuMemCreate(void **handle, size_t size, const struct cu_allocation_properties *properties,
                unsigned long long flags)
{
    (void)size, (void)flags;
    last_properties = *properties;
    *handle = &last_properties;
    return place(properties->location.id);
}

int cuMemGetAllocationPropertiesFromHandle(struct cu_allocation_properties *properties,
                                           void *handle)
{
    *properties = *(struct cu_allocation_properties *)handle;
    return 0;
}

int cuGraphAddNode_v2(void **node, void *graph, void *before, void *edges, size_t count,
                      struct cu_graph_node *parameters)
{
    (void)graph, (void)before, (void)edges, (void)count;
    if (parameters->type != CU_NODE_ALLOCATION || parameters->allocation.access_count != 1)
        return 1;
    *node = parameters->allocation.memory = &last_node;
    last_node = parameters->allocation;
    last_access = *(struct rt_access *)last_node.accesses;
    last_node.accesses = (uintptr_t)&last_access;
    return place(last_node.pool.location.id) || place(last_access.location.id);
}

int cuGraphMemAllocNodeGetParams(void *node, struct rt_allocation_node *parameters)
{
    *parameters = *(struct rt_allocation_node *)node;
    return 0;
}

int cuGraphAddMemcpyNode(void **node, void *graph, void *before, size_t count, void *parameters,
                         void *context)
{
    (void)graph, (void)before, (void)count;
    *node = parameters;
    return cuCtxSynchronize_v2(context);
}

int cuGraphAddMemsetNode(void **node, void *graph, void *before, size_t count, void *parameters,
                         void *context)
{
    return cuGraphAddMemcpyNode(node, graph, before, count, parameters, context);
}
