#include "claim_store.h"

#include "shown_limits.h"
#include "util/clock.h"
#include "util/helper.h"
#include "util/node_socket.h"
#include "util/procfs.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    /* Ranks that leave open gaps. Counting stops after this many free slots in a row, which is
     * twice the contexts that MPS allows on a GPU. */
    WIDEST_GAP = 128,
    MOST_CLAIMS = 128,
};

static int claims[MOST_CLAIMS];
static atomic_int claim_count;
static struct string_list heeded_names;

struct slot_name {
    char text[sizeof(struct sockaddr_un)];
};

static struct slot_name slot_name(const char *name, int slot)
{
    struct slot_name result;
    snprintf(result.text, sizeof result.text, SOCKET_CLAIM, name, slot);
    return result;
}

static int count_holders(struct claim_store *store, const char *name, int *free_slot)
{
    (void)store;
    int holders = 0, probe = node_socket_new(SOCK_DGRAM);
    *free_slot = 0;
    if (probe < 0)
        return 0;
    for (int slot = 0, gap = 0; gap < WIDEST_GAP; slot++) {
        bool held = node_socket_connect(probe, slot_name(name, slot).text);
        gap = held ? 0 : gap + 1;
        holders += held;
        *free_slot += held && *free_slot == slot;
    }
    close(probe);
    return holders;
}

/* The program may have closed a claim and reused its descriptor, so each is checked first. */
void claim_store_give_back(void)
{
    for (; claim_count > 0; claim_count--)
        if (node_socket_is_ours(claims[claim_count - 1]))
            close(claims[claim_count - 1]);
}

static void close_claims_in_children(void)
{
    pthread_atfork(NULL, NULL, claim_store_give_back);
}

void claim_store_adopt(int descriptor)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, close_claims_in_children);
    if (claim_count < MOST_CLAIMS) {
        claims[claim_count] = descriptor;
        claim_count++;
    }
}

static enum slot_result take_slot(struct claim_store *store, const char *name, int slot)
{
    (void)store;
    int claim = helper_show_marker(slot_name(name, slot).text);
    if (claim < 0)
        return errno == EADDRINUSE ? SLOT_IN_USE : SLOT_FAILED;
    claim_store_adopt(claim);
    return SLOT_TAKEN_NOW;
}

static int cap_of(const char *name)
{
    struct arena arena = {0};
    int cap = shown_limits_on(&arena, &heeded_names, name).cap;
    arena_free(&arena);
    return cap;
}

struct claim_store *claim_store_of_node(void)
{
    static struct claim_store store = {count_holders, take_slot, cap_of};
    return &store;
}

/* A helper drops a claim a moment after its process has ended, which is worth a brief wait. */
void claim_store_heed_limits(struct arena *arena)
{
    enum { PATIENCE_MS = 1000 };
    const char *prefix = arena_printf(arena, SOCKET_CLAIMANTS, procfs_namespace());
    heeded_names = node_socket_list(arena);
    struct string_list owners = node_socket_filter(arena, &heeded_names, prefix);
    long long deadline = clock_ms() + PATIENCE_MS;
    bool has_changed = false;
    for (int i = 0, pid = 0; i < owners.count; i++) {
        if (!text_to_number(owners.items[i], &pid) || kill(pid, 0) == 0 || errno != ESRCH)
            continue;
        const char *name = arena_printf(arena, "%s%d", prefix, pid);
        while (node_socket_is_held(name) && clock_pause(1, deadline))
            continue;
        has_changed = true;
    }
    heeded_names = has_changed ? node_socket_list(arena) : heeded_names;
}

bool claim_store_hand_over(struct arena *arena, const char *command, int lifeline, int offer,
                           bool kept_on_exec)
{
    struct number_set place = {0};
    for (int i = 0; i < claim_count; i++)
        number_set_add(arena, &place, claims[i]);
    if (lifeline >= 0)
        number_set_add(arena, &place, lifeline);
    if (!place.count)
        return false;
    struct process_id self = procfs_identify(getpid());
    int marker = helper_show_marker(
        arena_printf(arena, SOCKET_CLAIMANTS "%d", self.pid_namespace, self.pid));
    /* Whoever sees that one go counts the claims next, so it goes last. */
    int last = lifeline >= 0 ? lifeline : marker;
    int numbers[] = {self.pid, self.start, offer < 0 ? 0 : offer, last < 0 ? 0 : last};
    struct string_list words = {0};
    string_list_add(arena, &words, "claims");
    for (int i = 0; i < COUNT_OF(numbers) + place.count; i++)
        string_list_add(
            arena, &words,
            arena_printf(arena, "%d",
                         i < COUNT_OF(numbers) ? numbers[i] : place.items[i - COUNT_OF(numbers)]));
    string_list_add(arena, &words, NULL);
    if (marker >= 0)
        number_set_add(arena, &place, marker);
    if (offer >= 0)
        number_set_add(arena, &place, offer);
    number_set_sort(&place);
    bool is_held = command && helper_start(arena, command, words.items, NULL, &place);
    if (is_held) {
        claim_store_give_back();
        close(lifeline);
    }
    close(marker);
    for (int i = 0; kept_on_exec && i < claim_count; i++)
        fcntl(claims[i], F_SETFD, 0);
    return is_held;
}
