#include "hook_table.h"

#include "allocation.h"
#include "gpu/vendor_allocation.h"
#include "next.h"

#include <string.h>

#define ALLOCATION_ROW(name, letters, since) HOOK(name, allocate, letters, 0, since)

/* All names, one after the other. */
#define HOOK(name, handler, letters, runtime, since) char name##_##runtime[sizeof #name];
struct names {
    HOOKS ALLOCATION_CALLS(ALLOCATION_ROW)
};
#undef HOOK
#define HOOK(name, handler, letters, runtime, since) #name,
static const struct names names = {HOOKS ALLOCATION_CALLS(ALLOCATION_ROW)};
#undef HOOK

#define HOOK(name, handler, letters, runtime, since) \
    {offsetof(struct names, name##_##runtime), letters, HANDLER_##handler, runtime, since},
/* Allocations have no stubs. */
static const struct hook hooks[] = {HOOKS ALLOCATION_CALLS(ALLOCATION_ROW)};
enum {
    HOOK_COUNT = sizeof hooks / sizeof *hooks,
    STUB_COUNT = sizeof(struct hook[]){HOOKS} / sizeof *hooks
};

static void *_Atomic global_definitions[STUB_COUNT];

extern const char hook_thunks[THUNK_COUNT][THUNK_SIZE] __attribute__((visibility("hidden")));
static struct {
    void *_Atomic real; /* set last: the slot is complete once this is not NULL */
    unsigned short row;
    unsigned char kind;
} thunks[THUNK_COUNT];
static atomic_int thunks_used;
atomic_bool hook_table_has_old_runtime;

const char *hook_name(const struct hook *hook)
{
    return (const char *)&names + hook->name;
}

const struct hook *hook_named(const char *name, int runtime)
{
    for (const struct hook *hook = hooks; hook < hooks + HOOK_COUNT; hook++)
        if ((!runtime || hook->runtime == runtime) && is_named(name, hook_name(hook)))
            return hook;
    return NULL;
}

const struct hook *hook_for_version(const char *name, int version)
{
    const struct hook *best = NULL;
    size_t length = strlen(name);
    for (const struct hook *hook = hooks; hook < hooks + HOOK_COUNT; hook++)
        if (strncmp(hook_name(hook), name, length) == 0 &&
            (!hook_name(hook)[length] || strncmp(hook_name(hook) + length, "_v", 2) == 0) &&
            hook->since <= version && (!best || hook->since > best->since))
            best = hook;
    return best;
}

const char *hook_symbol_version(int runtime)
{
    return runtime == 11   ? "libcudart.so.11.0"
           : runtime == 12 ? "libcudart.so.12"
           : runtime == 13 ? "libcudart.so.13"
                           : NULL;
}

void *hook_thunk(const struct hook *hook, void *real, enum caller_kind kind)
{
    if (!hook || !real || is_our_code(real) ||
        (hook->handler == HANDLER_allocate && !allocation_is_wrapped()))
        return real;
    for (int i = 0; i < THUNK_COUNT; i++)
        if (thunks[i].real == real && thunks[i].row == hook - hooks && thunks[i].kind == kind)
            return (void *)hook_thunks[i];
    int slot = thunks_used < THUNK_COUNT ? thunks_used++ : THUNK_COUNT;
    if (slot >= THUNK_COUNT)
        return real;
    thunks[slot].row = (unsigned short)(hook - hooks);
    thunks[slot].kind = kind;
    thunks[slot].real = real;
    return (void *)hook_thunks[slot];
}

void hook_resolve(int number, struct call *call)
{
    if (number >= STUB_COUNT) {
        call->real = thunks[number - STUB_COUNT].real;
        call->hook = &hooks[thunks[number - STUB_COUNT].row];
        call->kind = hook_table_has_old_runtime ? CALLER_RUNTIME : thunks[number - STUB_COUNT].kind;
        return;
    }
    call->hook = &hooks[number];
    call->real = global_definitions[number];
    if (!call->real)
        call->real = next_remembered(&global_definitions[number], hook_name(call->hook),
                                     hook_symbol_version(call->hook->runtime), call->caller);
}
