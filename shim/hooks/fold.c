#include "fold.h"

#include "gpu/vendor.h"

#include <string.h>

enum { LONGEST_ARRAY = 1 << 20 };

struct folding {
    const struct device_view *view;
    zero_function *zero;
    struct arena copies;
    struct rt_allocation_node *node, *callers_node;
};

static int fold_number(const struct folding *folding, int number)
{
    return number || !folding->zero ? fold_device(folding->view, number) : folding->zero();
}

/* Makes the argument point to a copy. NULL, with no change, for what the runtime will refuse. */
static void *copy_of(struct folding *folding, word *argument, size_t count, size_t size)
{
    if (!*argument || !count || count > LONGEST_ARRAY)
        return NULL;
    void *copy =
        memcpy(arena_alloc(&folding->copies, count, size), (void *)*argument, count * size);
    *argument = (word)copy;
    return copy;
}

static void fold_location(struct folding *folding, struct rt_location *location)
{
    if (location->type == RT_LOCATION_DEVICE)
        location->id = fold_number(folding, location->id);
}

/* For an array of structures that each hold a location at `offset`. */
static void fold_locations(struct folding *folding, word *argument, size_t count, size_t size,
                           size_t offset)
{
    char *copy = copy_of(folding, argument, count, size);
    for (size_t i = 0; copy && i < count; i++)
        fold_location(folding, (struct rt_location *)(copy + i * size + offset));
}

/* The runtime refuses a list that repeats a device. */
static void fold_device_list(struct folding *folding, word *argument)
{
    int count = (int)argument[1], kept = 0,
        *devices = copy_of(folding, argument, count, sizeof(int));
    for (int i = 0; devices && i < count; i++) {
        int device = fold_number(folding, devices[i]), earlier = 0;
        while (earlier < kept && devices[earlier] != device)
            earlier++;
        if (earlier == kept)
            devices[kept++] = device;
        argument[1] = kept;
    }
}

static void fold_copy_attributes(struct folding *folding, word *argument, size_t count)
{
    struct rt_copy_attributes *copies = copy_of(folding, argument, count, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++) {
        fold_location(folding, &copies[i].source);
        fold_location(folding, &copies[i].target);
    }
}

static void fold_batch_copies(struct folding *folding, word *argument, size_t count)
{
    struct rt_batch_copy *copies = copy_of(folding, argument, count, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++)
        for (int side = 0; side < COUNT_OF(copies->sides); side++)
            if (copies[i].sides[side].type == RT_OPERAND_POINTER)
                fold_location(folding, &copies[i].sides[side].hint);
}

static void fold_allocation_node(struct folding *folding, struct rt_allocation_node *copy,
                                 struct rt_allocation_node *callers)
{
    folding->node = copy;
    folding->callers_node = callers;
    fold_location(folding, &copy->pool.location);
    fold_locations(folding, &copy->accesses, copy->access_count, sizeof(struct rt_access), 0);
}

static void fold_pointer(struct folding *folding, char letter, word *argument)
{
    if (letter == 'V') {
        fold_device_list(folding, argument);
    } else if (letter == 'L' || letter == 'B') {
        fold_locations(folding, argument, letter == 'L' ? 1 : argument[2],
                       sizeof(struct rt_location), 0);
    } else if (letter == 'h' || letter == 'H') {
        fold_copy_attributes(folding, argument, letter == 'h' ? 1 : argument[2]);
    } else if (letter == 'o' || letter == 'O') {
        fold_batch_copies(folding, argument, letter == 'o' ? 1 : argument[-1]);
    } else if (letter == 'A') {
        fold_locations(folding, argument, argument[1], sizeof(struct rt_access), 0);
    } else if (letter == 'P') {
        fold_locations(folding, argument, 1, sizeof(struct rt_pool_properties),
                       offsetof(struct rt_pool_properties, location));
    } else if (letter == 'M') {
        fold_locations(folding, argument, 1, sizeof(struct cu_allocation_properties),
                       offsetof(struct cu_allocation_properties, location));
    } else if (letter == 'C' && *argument) {
        struct rt_peer_copy *copy = copy_of(folding, argument, 1, sizeof *copy);
        copy->source_device = fold_number(folding, copy->source_device);
        copy->target_device = fold_number(folding, copy->target_device);
    } else if (letter == 'G' && *argument) {
        struct rt_allocation_node *callers = (void *)*argument;
        fold_allocation_node(folding, copy_of(folding, argument, 1, sizeof *callers), callers);
    } else if (letter == 'N' && *argument && *(int *)*argument == CU_NODE_ALLOCATION) {
        struct cu_graph_node *callers = (void *)*argument,
                             *copy = copy_of(folding, argument, 1, sizeof *copy);
        fold_allocation_node(folding, &copy->allocation, &callers->allocation);
    }
}

int fold_call(const struct device_view *view, zero_function *zero, const struct call *call)
{
    if (!zero && !fold_is_due(view))
        return call_real(call);
    struct folding folding = {.view = view, .zero = zero};
    word *argument = call->arguments;
    for (const char *letters = call->hook->letters; *letters; letters++, argument++) {
        if (*letters == 'd') {
            *argument = (word)fold_number(&folding, (int)*argument);
        } else if (*letters == 'l') {
            struct rt_location location;
            memcpy(&location, argument, sizeof location);
            fold_location(&folding, &location);
            memcpy(argument, &location, sizeof location);
        } else if (*letters != '-') {
            fold_pointer(&folding, *letters, argument);
        }
    }
    int result = call_real(call);
    if (folding.node) /* the one field that the call writes */
        folding.callers_node->memory = folding.node->memory;
    if (folding.copies.blocks)
        arena_free(&folding.copies);
    return result;
}
