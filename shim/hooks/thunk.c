/* A process can hold several real functions of one name, as with a libcuda.so.1 that forwards to
 * another. Each gets a thunk of its own, so that a call reaches the one that was looked up. */
#include "hook.h"

#include <stddef.h>

enum { THUNK_COUNT = 48 };

static struct {
    handler *handle;
    wrapped *_Atomic real; /* set last: the slot is complete once this is not NULL */
} slots[THUNK_COUNT];
static atomic_int slots_used;

/* clang-format off */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_OCTAL(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05)
#define DEFINE(n) static int thunk_##n(WORDS) { return slots[n].handle(slots[n].real, a, b, c, d, e); }
#define CASE(n) case n: return thunk_##n;
/* clang-format on */

EACH_OCTAL(DEFINE)

/* A switch needs no relocations, unlike a table of pointers. */
static wrapped *thunk_at(int slot)
{
    switch (slot) {
        EACH_OCTAL(CASE)
    default:
        return NULL;
    }
}

void *thunk_for(handler *handle, void *real)
{
    if (!real || is_our_code(real))
        return real;
    for (int i = 0; i < THUNK_COUNT; i++)
        if (slots[i].real == (wrapped *)real && slots[i].handle == handle)
            return (void *)thunk_at(i);
    int slot = slots_used < THUNK_COUNT ? slots_used++ : THUNK_COUNT;
    if (slot >= THUNK_COUNT)
        return real;
    slots[slot].handle = handle;
    slots[slot].real = (wrapped *)real;
    return (void *)thunk_at(slot);
}
