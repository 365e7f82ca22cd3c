#include "memory_claim_store.h"

#include "util/text.h"

#include <string.h>

enum { BUCKET_COUNT = 4093 };

struct entry {
    struct entry *next;
    const char *name;
    bool *slots;
    int slot_count, holders, free_slot;
};

struct memory_claim_store {
    struct claim_store store;
    struct arena *arena;
    struct entry *buckets[BUCKET_COUNT];
};

static struct entry *entry_of(struct memory_claim_store *memory, const char *name)
{
    struct entry **entry = &memory->buckets[text_hash(name) % BUCKET_COUNT];
    while (*entry && strcmp((*entry)->name, name) != 0)
        entry = &(*entry)->next;
    if (!*entry) {
        *entry = arena_alloc(memory->arena, 1, sizeof **entry);
        (*entry)->name = arena_strdup(memory->arena, name);
    }
    return *entry;
}

static int count_holders(struct claim_store *store, const char *name, int *free_slot)
{
    const struct entry *entry = entry_of((struct memory_claim_store *)store, name);
    *free_slot = entry->free_slot;
    return entry->holders;
}

static enum slot_result take_slot(struct claim_store *store, const char *name, int slot)
{
    struct memory_claim_store *memory = (struct memory_claim_store *)store;
    struct entry *entry = entry_of(memory, name);
    while (entry->slot_count <= slot + 1)
        ARENA_PUSH(memory->arena, entry->slots, entry->slot_count, false);
    if (entry->slots[slot])
        return SLOT_IN_USE;
    entry->slots[slot] = true;
    entry->holders++;
    while (entry->slots[entry->free_slot])
        entry->free_slot++;
    return SLOT_TAKEN_NOW;
}

struct claim_store *memory_claim_store_new(struct arena *arena)
{
    struct memory_claim_store *memory = arena_alloc(arena, 1, sizeof *memory);
    *memory =
        (struct memory_claim_store){.store = {count_holders, take_slot, NULL}, .arena = arena};
    return &memory->store;
}
