/* A process can hold several real functions of one name, as with a libcuda.so.1 that forwards to
 * another. Each gets a thunk of its own, so that a call reaches the one that was looked up. */
#include "hook.h"

enum { THUNK_COUNT = 128 };

static struct slot {
    int (*handler)(void *real, WORD_PARAMETERS);
    void *_Atomic real; /* set last: the slot is complete once this is not NULL */
} slots[THUNK_COUNT];
static atomic_int slots_used;

/* clang-format off */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
                         EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EACH_OCTAL(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01)
#define DEFINE(n) static int thunk_##n(WORD_PARAMETERS) { return slots[n].handler(slots[n].real, WORD_ARGUMENTS); }
#define CASE(n) case n: return (void *)thunk_##n;
/* clang-format on */

EACH_OCTAL(DEFINE)

/* A switch needs no relocations, unlike a table of pointers. */
static void *thunk_at(int slot)
{
    switch (slot) {
        EACH_OCTAL(CASE)
    default:
        return NULL;
    }
}

void *thunk_for(any_handler *handler, void *real)
{
    if (!real || is_our_code(real))
        return real;
    for (int i = 0; i < THUNK_COUNT; i++)
        if (slots[i].real == real && (any_handler *)slots[i].handler == handler)
            return thunk_at(i);
    int slot = slots_used < THUNK_COUNT ? slots_used++ : THUNK_COUNT;
    if (slot >= THUNK_COUNT)
        return real;
    slots[slot].handler = (int (*)(void *, WORD_PARAMETERS))handler;
    slots[slot].real = real;
    return thunk_at(slot);
}
