#include "unit.h"

#include "hooks/fold.h"

/* Two GPUs are left of four. */
static const struct device_view view = {.gpu_count = 2, .fold_below = 4};
static int seen[4];

#define ON_DEVICE(number) ((struct rt_location){RT_LOCATION_DEVICE, number})
#define CALL_WITH(zero, letters_, function, ...)                                       \
    fold_call(&view, zero,                                                             \
              &(struct call){.hook = &(struct hook){.letters = letters_}, /* NOLINT */ \
                             .real = (void *)(function),                               \
                             .arguments = (word[WORD_COUNT]){__VA_ARGS__}})
#define CALL(...) CALL_WITH(NULL, __VA_ARGS__)
#define assert_seen(a, b, c)                                                               \
    ck_assert_msg(seen[0] == (a) && seen[1] == (b) && seen[2] == (c), "%d %d %d", seen[0], \
                  seen[1], seen[2])

static int take_numbers(int a, int b, int c)
{
    memcpy(seen, (int[]){a, b, c}, 3 * sizeof a);
    return 42;
}

/* No call here runs out of memory. */
int allocation_retry(const struct call *call)
{
    ck_abort_msg("a call with %s is tried again", call->hook->letters);
}

UNIT(only_numbers_that_the_mask_took_away_fold)
{
    ck_assert_int_eq(CALL("d-d", take_numbers, 3, 3, 2), 42);
    assert_seen(1, 3, 0);
    CALL("ddd", take_numbers, 1, 4, (word)-1);
    assert_seen(1, 4, -1);
}

static int times_asked;

static int device_1(void)
{
    times_asked++;
    return 1;
}

UNIT(a_redirect_changes_only_0_and_is_asked_for_nothing_else)
{
    CALL_WITH(device_1, "d-d", take_numbers, 0, 0, (word)-1);
    assert_seen(1, 0, -1);
    ck_assert_int_eq(times_asked, 1);
}

static int take_locations(struct rt_location by_value, const struct rt_location *pointed,
                          const struct rt_location *host)
{
    return take_numbers(by_value.id, pointed ? pointed->id : -1, host->id);
}

UNIT(locations_fold_unless_they_are_the_hosts)
{
    struct rt_location device = ON_DEVICE(3), host = {RT_LOCATION_DEVICE + 2, 3};
    word by_value = 0;
    memcpy(&by_value, &device, sizeof device);
    CALL("lLL", take_locations, by_value, (word)&device, (word)&host);
    assert_seen(1, 1, 3);
    ck_assert_int_eq(device.id, 3);
    CALL("lLL", take_locations, by_value, 0, (word)&host);
    assert_seen(1, -1, 3);
}

static int take_list(const int *devices, int count)
{
    return take_numbers(count, devices[0], devices[1]);
}

UNIT(a_list_of_valid_devices_loses_its_repeats)
{
    CALL("V", take_list, (word)(int[]){3, 1, 2, 0}, 4);
    assert_seen(2, 1, 0);
}

static int take_arrays(const struct rt_access *accesses, size_t count,
                       const struct rt_location *batch, void *places, size_t batch_count)
{
    return take_numbers(accesses[count - 1].location.id, accesses[count - 1].flags,
                        places ? -1 : batch[batch_count - 1].id);
}

UNIT(arrays_fold_to_their_end)
{
    struct rt_access accesses[] = {{ON_DEVICE(0), 3}, {ON_DEVICE(2), 3}};
    struct rt_location batch[] = {ON_DEVICE(0), ON_DEVICE(0), ON_DEVICE(3)};
    CALL("A-B", take_arrays, (word)accesses, 2, (word)batch, 0, 3);
    assert_seen(0, 3, 1);
}

static int take_structures(const struct rt_pool_properties *pool, const struct rt_peer_copy *copy)
{
    return take_numbers(pool->location.id, copy->source_device, copy->target_device);
}

static int take_node(struct rt_allocation_node *node)
{
    node->memory = seen;
    return take_numbers(node->pool.location.id, ((struct rt_access *)node->accesses)->location.id,
                        (int)node->bytes);
}

UNIT(structures_fold_and_their_results_come_back)
{
    struct rt_access access = {ON_DEVICE(2), 3};
    struct rt_allocation_node node = {{.location = ON_DEVICE(3)}, (uintptr_t)&access, 1, 64, NULL};
    struct rt_peer_copy copy = {.source_device = 2, .target_device = 3};
    CALL("PC", take_structures, (word)&node.pool, (word)&copy);
    assert_seen(1, 0, 1);
    CALL("MC", take_structures,
         (word) & (struct cu_allocation_properties){.location = ON_DEVICE(2)}, (word)&copy);
    assert_seen(0, 0, 1);
    CALL("G", take_node, (word)&node);
    assert_seen(1, 0, 64);
    ck_assert_ptr_eq(node.memory, seen);
}

static int take_copies(size_t count, const struct rt_batch_copy *batch,
                       const struct rt_copy_attributes *attributes)
{
    return take_numbers(batch[count - 1].sides[0].hint.id, batch[count - 1].sides[1].hint.id,
                        attributes[1].target.id);
}

UNIT(the_hints_of_copies_fold_but_not_an_arrays_offset)
{
    struct rt_batch_copy batch[2] = {[1].sides = {{RT_OPERAND_POINTER, .hint = ON_DEVICE(3)},
                                                  {RT_OPERAND_POINTER + 1, .hint = ON_DEVICE(3)}}};
    struct rt_copy_attributes attributes[2] = {[1].target = ON_DEVICE(2)};
    CALL("-OH", take_copies, 2, (word)batch, (word)attributes, 0, 2);
    assert_seen(1, 3, 0);
}
