#include "fold.h"

#include "gpu/vendor.h"

#include <string.h>

enum { LONGEST_ARRAY = 1 << 20, MOST_NUMBERS = 8 };

struct folding {
    const struct device_view *view;
    struct arena copies;
    int numbers[MOST_NUMBERS], count; /* the different ones in this call so far */
};

void (*_Atomic fold_on_collision)(void);

static int fold_number(struct folding *folding, int number)
{
    int folded = fold_device(folding->view, number);
    for (int i = 0; i < folding->count; i++) {
        if (folding->numbers[i] == number)
            return folded;
        if (fold_device(folding->view, folding->numbers[i]) == folded && fold_on_collision)
            fold_on_collision();
    }
    if (folding->count < MOST_NUMBERS)
        folding->numbers[folding->count++] = number;
    return folded;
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
        int device = fold_device(folding->view, devices[i]), earlier = 0;
        while (earlier < kept && devices[earlier] != device)
            earlier++;
        if (earlier == kept)
            devices[kept++] = device;
        argument[1] = kept;
    }
}

/* These are only hints, so two that come to mean one GPU do no harm. */
static void fold_hint(const struct folding *folding, struct rt_location *hint)
{
    if (hint->type == RT_LOCATION_DEVICE)
        hint->id = fold_device(folding->view, hint->id);
}

static void fold_copy_attributes(struct folding *folding, word *argument, size_t count)
{
    struct rt_copy_attributes *copies = copy_of(folding, argument, count, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++) {
        fold_hint(folding, &copies[i].source);
        fold_hint(folding, &copies[i].target);
    }
}

static void fold_batch_copies(struct folding *folding, word *argument, size_t count)
{
    struct rt_batch_copy *copies = copy_of(folding, argument, count, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++)
        for (int side = 0; side < COUNT_OF(copies->sides); side++)
            if (copies[i].sides[side].type == RT_OPERAND_POINTER)
                fold_hint(folding, &copies[i].sides[side].hint);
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
        struct rt_allocation_node *node = copy_of(folding, argument, 1, sizeof *node);
        fold_location(folding, &node->pool.location);
        fold_locations(folding, &node->accesses, node->access_count, sizeof(struct rt_access), 0);
    }
}

int fold_call(const struct device_view *view, const char *letters, void *real, word *arguments)
{
    struct folding folding = {.view = view};
    struct rt_allocation_node *callers_node = NULL;
    word *argument = arguments;
    for (; *letters; letters++, argument++) {
        if (*letters == 'd') {
            *argument = (word)fold_number(&folding, (int)*argument);
        } else if (*letters == 'l') {
            struct rt_location location;
            memcpy(&location, argument, sizeof location);
            fold_location(&folding, &location);
            memcpy(argument, &location, sizeof location);
        } else if (*letters != '-') {
            callers_node = *letters == 'G' ? (void *)*argument : NULL;
            fold_pointer(&folding, *letters, argument);
        }
    }
    int result = ((int (*)(WORD_PARAMETERS))real)(arguments[0], arguments[1], arguments[2],
                                                  arguments[3], arguments[4], arguments[5],
                                                  arguments[6], arguments[7], arguments[8]);
    if (callers_node) /* the one field that the runtime writes */
        callers_node->memory = ((struct rt_allocation_node *)argument[-1])->memory;
    if (folding.copies.blocks)
        arena_free(&folding.copies);
    return result;
}
