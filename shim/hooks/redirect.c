#include "redirect.h"

#include "context.h"
#include "fold.h"
#include "process.h"
#include "reporting.h"
#include "verdict.h"

#include <errno.h>

static int asker_count(void)
{
    int count = process.asker_count;
    return count < MOST_ASKERS ? count : MOST_ASKERS;
}

struct asker *redirect_asker(const void *address)
{
    struct asker *outside = NULL; /* of any object, as with code that Julia makes */
    if (process.verdict != VERDICT_REDIRECTED || process_call_is_ours())
        return NULL;
    for (struct asker *asker = process.askers; asker < process.askers + asker_count(); asker++) {
        if (!asker->is_listed)
            continue;
        if ((uintptr_t)address >= asker->code.start && (uintptr_t)address < asker->code.end)
            return asker;
        outside = asker->code.end ? outside : asker;
    }
    return outside && !object_range(address).end ? outside : NULL;
}

/* Past the last place, callers are still redirected where they ask, and hear true numbers. */
static struct asker *enlist(const void *address)
{
    struct asker *asker = redirect_asker(address);
    int place = asker || asker_count() == MOST_ASKERS ? MOST_ASKERS : process.asker_count++;
    if (place < MOST_ASKERS) {
        asker = &process.askers[place];
        asker->code = object_range(address);
        asker->is_listed = true;
    }
    reporting_at_redirect(context_own_device());
    return asker;
}

static void note_name(struct asker *asker, bool is_0)
{
    unsigned bit = 1U << (asker - process.askers);
    thread.has_named |= bit;
    thread.named_0 = is_0 ? thread.named_0 | bit : thread.named_0 & ~bit;
    if (asker->hears_0 != is_0)
        asker->hears_0 = is_0;
}

void redirect_answer(const struct asker *asker, int *device)
{
    if (!asker || !device || *device != context_own_device())
        return;
    unsigned bit = 1U << (asker - process.askers);
    if (thread.has_named & bit ? thread.named_0 & bit : asker->hears_0)
        *device = 0;
}

int redirect_device(const struct call *call, int device)
{
    struct asker *asker = redirect_asker(call->caller);
    bool is_redirected = verdict_redirects(device) || (asker && !device);
    if (is_redirected)
        asker = enlist(call->caller);
    /* A runtime's retain is no pick: it follows one, or is for a peer. */
    bool is_pick = call->hook->handler == HANDLER_create ||
                   (asker && !asker->has_handles && !(is_redirected && process.has_picked));
    if (asker && is_pick && (is_redirected || device == context_own_device()))
        note_name(asker, is_redirected);
    return is_redirected ? context_own_device() : device;
}

static void *own_context(void)
{
    if (!process.own_context) {
        int saved_errno = errno;
        struct diagnostics diagnostics = {0};
        process.own_context = context_retain(context_own_device(), &diagnostics);
        atomic_compare_exchange_strong(&process.unused_context,
                                       &(int){slot_of(context_own_device())}, 0);
        process_deliver(&diagnostics);
        errno = saved_errno;
    }
    return process.own_context;
}

void *redirect_known_context(struct asker *asker, void *context, bool is_pushed)
{
    bool is_0 = context == process.context_0;
    if (!is_pushed && (is_0 || (context == process.own_context && asker->has_handles))) {
        if (!asker->has_handles)
            asker->has_handles = true;
        note_name(asker, is_0);
    }
    return is_0 ? process.own_context : context;
}

void *redirect_current(const struct call *call, void *context, int device)
{
    if (!(verdict_redirects(device) || (!device && redirect_asker(call->caller))) || !own_context())
        return NULL;
    process.context_0 = context;
    struct asker *asker = enlist(call->caller);
    if (asker)
        redirect_known_context(asker, context, call->hook->handler == HANDLER_push);
    return process.own_context;
}

void *redirect_context(void *context)
{
    int device = UNKNOWN;
    if (context && !process.context_0 && context != own_context() &&
        OWN_CALL(cuCtxPushCurrent_v2, context) == CU_OK) {
        OWN_CALL(cuCtxGetDevice, &device);
        OWN_CALL(cuCtxPopCurrent_v2, &(void *){NULL});
        if (!device && process.own_context)
            process.context_0 = context;
    }
    return context && context == process.context_0 ? process.own_context : context;
}

int redirect_call(const struct call *call, struct asker *asker)
{
    if (!asker)
        return fold_call(process_view(), 0, call);
    struct cu_peer_copy copy;
    int *answer = NULL;
    word *argument = call->arguments;
    for (const char *letter = call->hook->letters; *letter; letter++, argument++) {
        if (*letter == 'r') {
            answer = (int *)*argument;
        } else if (*letter == 'x') {
            *argument = (word)redirect_context((void *)*argument);
        } else if (*letter == 'X' && *argument) {
            copy = *(struct cu_peer_copy *)*argument;
            for (int side = 0; side < COUNT_OF(copy.sides); side++)
                copy.sides[side].context = redirect_context(copy.sides[side].context);
            *argument = (word)&copy;
        }
    }
    int result = fold_call(process_view(), context_own_device(), call);
    if (result == CU_OK)
        redirect_answer(asker, answer);
    return result;
}

int redirect_for_memory(void)
{
    bool means_own = !process.has_picked;
    for (int i = 0; i < asker_count(); i++)
        means_own |= process.askers[i].hears_0;
    return means_own && process_view()->selects && process_call_is_programs() ? context_own_device()
                                                                              : 0;
}
