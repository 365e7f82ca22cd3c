#include "claim_store.h"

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

bool claim_store_has_low_slot(const char *name, int count)
{
    int probe = node_socket_new(SOCK_DGRAM), slot = 0;
    while (slot < count && node_socket_connect(probe, slot_name(name, slot).text))
        slot++;
    close(probe);
    return slot < count;
}

/* The program may have closed a claim and reused its descriptor, so each is checked first. */
void claim_store_give_back(void)
{
    for (; claim_count > 0; claim_count--)
        if (node_socket_is_ours(claims[claim_count - 1]))
            close(claims[claim_count - 1]);
}

enum slot_result claim_store_hold(const char *name)
{
    int claim = helper_show_marker(name);
    if (claim < 0)
        return errno == EADDRINUSE ? SLOT_IN_USE : SLOT_FAILED;
    if (claim_count < MOST_CLAIMS) {
        claims[claim_count] = claim;
        claim_count++;
    }
    return SLOT_TAKEN_NOW;
}

static enum slot_result take_slot(struct claim_store *store, const char *name, int slot)
{
    (void)store;
    return claim_store_hold(slot_name(name, slot).text);
}

bool claim_store_is_held(const char *name, int slot)
{
    return node_socket_is_held(slot_name(name, slot).text);
}

static void close_claims_in_children(void)
{
    pthread_atfork(NULL, NULL, claim_store_give_back);
}

struct claim_store *claim_store_of_node(void)
{
    static struct claim_store store = {count_holders, take_slot};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, close_claims_in_children);
    return &store;
}

void claim_store_await_the_ended(void)
{
    enum { PATIENCE_MS = 1000 };
    struct arena arena = {0};
    const char *prefix = arena_printf(&arena, SOCKET_CLAIMANTS, procfs_namespace());
    struct string_list names = node_socket_list(&arena),
                       owners = node_socket_filter(&arena, &names, prefix);
    long long deadline = clock_ms() + PATIENCE_MS;
    for (int i = 0, pid = 0; i < owners.count; i++) {
        if (!text_to_number(owners.items[i], &pid) || kill(pid, 0) == 0 || errno != ESRCH)
            continue;
        const char *name = arena_printf(&arena, "%s%d", prefix, pid);
        while (node_socket_is_held(name) && clock_pause(1, deadline))
            continue;
    }
    arena_free(&arena);
}

void claim_store_hand_over(struct arena *arena, const char *command, bool kept_on_exec)
{
    struct number_set held = {0};
    for (int i = 0; i < claim_count; i++)
        number_set_add(arena, &held, claims[i]);
    if (!held.count)
        return;
    struct process_id self = procfs_identify(getpid());
    /* It goes last, since a run that starts then waits for it before it counts the claims. */
    int marker = helper_show_marker(
        arena_printf(arena, SOCKET_CLAIMANTS "%d", self.pid_namespace, self.pid));
    if (marker >= 0)
        number_set_add(arena, &held, marker);
    number_set_sort(&held);
    if (helper_hold(arena, command, &(struct holding){self, held, .last = marker < 0 ? 0 : marker}))
        claim_store_give_back();
    close(marker);
    for (int i = 0; kept_on_exec && i < claim_count; i++)
        fcntl(claims[i], F_SETFD, 0);
}
