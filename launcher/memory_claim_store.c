#include "memory_claim_store.h"

#include <string.h>

struct entry {
    const char *name;
    bool *slots;
    int slot_count, holders, free_slot;
};

struct memory_claim_store {
    struct claim_store store;
    struct arena *arena;
    struct entry *entries;
    int count;
};

static struct entry *entry_of(struct memory_claim_store *memory, const char *name)
{
    for (int i = 0; i < memory->count; i++)
        if (strcmp(memory->entries[i].name, name) == 0)
            return &memory->entries[i];
    ARENA_PUSH(memory->arena, memory->entries, memory->count,
               (struct entry){.name = arena_strndup(memory->arena, name, strlen(name))});
    return &memory->entries[memory->count - 1];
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
    *memory = (struct memory_claim_store){.store = {count_holders, take_slot}, .arena = arena};
    return &memory->store;
}
