#include "queues.h"

#include "common/queue_listing.h"
#include "common/shell_words.h"
#include "placement/claim_store.h"
#include "placement/shown_limits.h"
#include "rank/job.h"
#include "util/clock.h"
#include "util/node_socket.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_MS = 1000, MOST_ENTRIES = 1 << 20 };

struct listing {
    struct queue_entry *entries;
    int count;
};

/* They come from another user's process, so nothing in them is taken on trust. */
static struct listing read_listing(struct arena *arena, int file)
{
    struct listing listing = {0};
    for (struct queue_entry entry; listing.count < MOST_ENTRIES &&
                                   pread(file, &entry, sizeof entry,
                                         (off_t)(listing.count * sizeof entry)) == sizeof entry;) {
        entry.text[sizeof entry.text - 1] = '\0';
        ARENA_PUSH(arena, listing.entries, listing.count, entry);
    }
    return listing;
}

/* Returns whether the entry is about one of these GPUs. */
static bool add_gpu(struct seen_queues *seen, const struct gpu_list *gpus,
                    const struct queue_entry *entry)
{
    for (int i = 0; !entry->is_waiter && i < gpus->count; i++) {
        struct seen_places *places = &seen->places[i];
        if (!gpus->items[i].uuid || !text_same(gpus->items[i].uuid, entry->text))
            continue;
        places->promised_mib =
            entry->promised_mib > places->promised_mib ? entry->promised_mib : places->promised_mib;
        if (entry->auto_cap > 0 && (!places->cap || entry->auto_cap < places->cap)) {
            places->cap = entry->auto_cap;
            places->cap_is_auto = true;
        }
        return true;
    }
    return false;
}

/* A queue of other GPUs, as of a job in another cgroup, is left out. */
static void add_listing(struct arena *arena, struct seen_queues *seen, const struct gpu_list *gpus,
                        struct listing listing, const char *user, long long now_ms)
{
    bool is_in_sight = false;
    for (int i = 0; i < listing.count; i++)
        is_in_sight |= add_gpu(seen, gpus, &listing.entries[i]);
    for (const struct queue_entry *entry = listing.entries;
         is_in_sight && entry < listing.entries + listing.count; entry++) {
        int pid = procfs_local_pid(entry->process);
        if (entry->is_waiter)
            ARENA_PUSH(arena, seen->waiters, seen->waiter_count,
                       (struct seen_waiter){
                           pid > 0 ? pid : UNKNOWN, user, entry->text,
                           shell_words_abridge(arena, procfs_strings(arena, pid, "cmdline")),
                           ((double)now_ms - (double)entry->asked_ms) / 1000});
    }
}

static int longest_first(const void *a, const void *b)
{
    const struct seen_waiter *left = a, *right = b;
    return (left->waited_seconds < right->waited_seconds) -
           (left->waited_seconds > right->waited_seconds);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* All are asked first, so that they have one deadline. */
static struct number_set ask_all(struct arena *arena, const struct string_list *names)
{
    struct string_list queues = node_socket_filter(arena, names, SOCKET_QUEUE);
    struct number_set connections = {0};
    if (queues.count)
        qsort(queues.items, queues.count, sizeof *queues.items, by_text);
    for (int i = 0; i < queues.count; i++) {
        if (i && text_same(queues.items[i - 1], queues.items[i])) /* a connection to it */
            continue;
        int connection = node_socket_new(SOCK_SEQPACKET);
        if (node_socket_connect(connection,
                                arena_printf(arena, SOCKET_QUEUE "%s", queues.items[i])) &&
            node_socket_send(connection, "", 1, (struct number_set){0}))
            number_set_add(arena, &connections, connection);
        else
            close(connection);
    }
    return connections;
}

struct seen_queues queues_ask(struct arena *arena, const struct gpu_list *gpus)
{
    struct seen_queues seen = {.places = arena_alloc(arena, gpus->count, sizeof *seen.places)};
    struct string_list names = node_socket_list(arena);
    struct claim_store *store = claim_store_of_node();
    bool has_claims = false; /* with none, a silent queue is one for other GPUs */
    for (int i = 0; i < gpus->count; i++) {
        const char *uuid = gpus->items[i].uuid ? gpus->items[i].uuid : "";
        struct shown_list shown = shown_limits_on(arena, &names, uuid);
        seen.places[i] =
            (struct seen_places){store->count(store, uuid, &(int){0}), .cap = shown.cap};
        has_claims |= seen.places[i].claims > 0;
        for (int j = 0; j < shown.count; j++)
            seen.places[i].promised_mib += shown.items[j].mib;
    }
    struct number_set connections = ask_all(arena, &names);
    long long deadline = clock_ms() + PATIENCE_MS;
    for (int i = 0; i < connections.count; i++)
        clock_await(connections.items[i], deadline);
    long long now_ms = clock_ms(); /* the same for all, so that their waits can be compared */
    for (const int *connection = connections.items;
         connection < connections.items + connections.count; connection++) {
        struct number_set files = {0};
        seen.silent_count += node_socket_receive(arena, *connection, &(char){0}, 1, &files) < 0 &&
                             errno == EAGAIN && has_claims;
        for (int i = 0; i < files.count; i++) {
            add_listing(arena, &seen, gpus, read_listing(arena, files.items[i]),
                        job_user_name(arena, node_socket_peer(*connection).uid), now_ms);
            close(files.items[i]);
        }
        close(*connection);
    }
    if (seen.waiter_count)
        qsort(seen.waiters, seen.waiter_count, sizeof *seen.waiters, longest_first);
    return seen;
}
