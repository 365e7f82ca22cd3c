#include "redirect.h"

#include "context.h"
#include "numbering.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A primary context's handle can be made current before the context exists, and without making it.
 * So the driver itself tells the device, and nothing is left there. */
int redirect_device_of(void *context)
{
    int device = UNKNOWN, saved_errno = errno;
    if (context && context == context_primary(0))
        return 0;
    if (context && context == context_primary(numbering_own_device()))
        return numbering_own_device();
    if (context && OWN_CALL(cuCtxPushCurrent_v2, context) == CU_OK) {
        OWN_CALL(cuCtxGetDevice, &device);
        OWN_CALL(cuCtxPopCurrent_v2, &(void *){NULL});
    }
    errno = saved_errno;
    return device;
}

void *redirect_primary(int device)
{
    if (!context_primary(device)) {
        int saved_errno = errno;
        struct diagnostics diagnostics = {0};
        context_retain(device, &diagnostics);
        process_deliver(&diagnostics);
        errno = saved_errno;
    }
    return context_primary(device);
}

void *redirect_context(void *context, zero_function *zero)
{
    void *own = zero() && redirect_device_of(context) == 0 ? redirect_primary(zero()) : NULL;
    return own ? own : context;
}

static void answer_location(struct rt_location *location)
{
    if (location->type == RT_LOCATION_DEVICE)
        numbering_answer(&location->id);
}

/* The array of accesses is the driver's own, and lives as long as the node. So one that must change
 * is copied, and never freed. */
static void answer_allocation_node(struct rt_allocation_node *node)
{
    struct rt_access *copy = NULL, *accesses = (struct rt_access *)node->accesses;
    answer_location(&node->pool.location);
    for (size_t i = 0; i < node->access_count; i++) {
        struct rt_location heard = accesses[i].location;
        answer_location(&heard);
        if (!copy && heard.id != accesses[i].location.id &&
            (copy = calloc(node->access_count, sizeof *copy)))
            node->accesses = (uintptr_t)memcpy(copy, accesses, node->access_count * sizeof *copy);
        if (copy)
            copy[i].location = heard;
    }
}

static void answer(char letter, void *result)
{
    if (letter == 'r')
        numbering_answer(result);
    else if (letter == 'm' && result)
        answer_location(&((struct cu_allocation_properties *)result)->location);
    else if (letter == 'g' && result)
        answer_allocation_node(result);
}

int redirect_call(const struct call *call, zero_function *zero)
{
    if (!numbering_applies() || process.numbering.zero == slot_of(0))
        return fold_call(process_view(), NULL, call);
    struct cu_peer_copy copy;
    const char *letters = call->hook->letters;
    word *arguments = call->arguments;
    for (int i = 0; letters[i]; i++) {
        if (letters[i] == 'x') {
            arguments[i] = (word)redirect_context((void *)arguments[i], zero);
        } else if (letters[i] == 'X' && arguments[i]) {
            copy = *(struct cu_peer_copy *)arguments[i];
            for (int side = 0; side < COUNT_OF(copy.sides); side++)
                copy.sides[side].context = redirect_context(copy.sides[side].context, zero);
            arguments[i] = (word)&copy;
        }
    }
    int result = fold_call(process_view(), zero, call);
    for (int i = 0; result == CU_OK && letters[i]; i++)
        answer(letters[i], (void *)arguments[i]);
    return result;
}
