#include "proof.h"

#include "process.h"
#include "util/clock.h"
#include "util/helper.h"
#include "util/node_socket.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* The markers. A SLOT counts from 0, and is taken by the first who comes. */
#define PICKED "picked"     /* a rank has picked, and had not asked for 0 before */
#define VISITED "visited"   /* one has picked after it had */
#define ASKING "rank/%d"    /* local rank: it has asked for 0, so that it counts once */
#define GOT "got/%d/%d"     /* local rank; the device that it got */
#define ASKED "asked/%d"    /* SLOT: so many ranks have asked, and one more */
#define STAYS "stays/%d"    /* SLOT: one of the fair load of ranks on the real device 0 */
#define LEFT "left/%d/%llx" /* that SLOT; the hash of the GPU that this rank has left empty */
#define FILLED "filled/%d"  /* that SLOT: that GPU is no longer empty */
#define SLOW "slow"         /* see proof_begin_slow_call */
#define PROVEN "proven"     /* the job is crowded */
#define MOVED "moved"       /* some rank's device 0 is not the real one */
#define PICKS "picks/%d/%d" /* a device; a SLOT among the ranks that have picked it */
#define CROWDED "crowded"   /* more have than its fair load */
#define ENDED "ended/%d"    /* 1 for a moved rank that ended on 0, and 0 for one that picked */

enum { VISIT_MS = 500, PATIENCE_MS = 3000, LONGEST_SLOW_CALL_MS = 30000, PAUSE_MS = 4 };

/* What one call has shown. */
struct markers {
    struct arena arena;
    struct number_set shown;
    int saved_errno;
};

static int fair_load(void)
{
    return process_view()->fair_load;
}

static const char *name_of(struct arena *arena, const char *marker)
{
    return arena_printf(arena, SOCKET_DEVICE_0, process_decision()->state.launch_key, marker);
}

#define MARKER(markers, ...) arena_printf(&(markers)->arena, __VA_ARGS__)

static bool is_shown(const char *marker)
{
    struct arena arena = {0};
    bool is_held = node_socket_is_held(name_of(&arena, marker));
    arena_free(&arena);
    return is_held;
}

/* False if it is shown already. */
static bool show(struct markers *markers, const char *marker)
{
    int descriptor = helper_show_marker(name_of(&markers->arena, marker));
    if (descriptor >= 0)
        number_set_add(&markers->arena, &markers->shown, descriptor);
    return descriptor >= 0;
}

static void keep_up(struct markers *markers)
{
    const struct decision *decision = process_decision();
    if (markers->shown.count)
        job_keep_markers(&decision->placement.rank, decision->command, markers->shown);
    arena_free(&markers->arena);
    errno = markers->saved_errno;
}

/* The same in all ranks, even where their lists are in different orders. */
static unsigned long long gpu_hash(struct arena *arena, int device)
{
    const char *list = process_decision()->state.written;
    struct string_list entries = string_list_split(arena, list ? list : "", ", ");
    return text_hash(device < entries.count ? entries.items[device]
                                            : arena_printf(arena, "%d", device));
}

static int device_count(void)
{
    int count = 0;
    OWN_CALL(cuDeviceGetCount, &count);
    return count;
}

/* False if the real device 0 has its fair load already. */
static bool stay_on_0(struct markers *markers, int own)
{
    for (int slot = 0; slot < fair_load(); slot++) {
        if (!show(markers, MARKER(markers, STAYS, slot)))
            continue;
        if (own)
            show(markers, MARKER(markers, LEFT, slot, gpu_hash(&markers->arena, own)));
        process.proof.slot_on_0 = slot + 1;
        return true;
    }
    return false;
}

/* A GPU that was left empty by a rank on device 0, or else 0. */
static int find_empty_gpu(struct markers *markers, bool fills_it)
{
    for (int slot = 0, count = device_count(); slot < fair_load(); slot++)
        for (int device = 1; device < count; device++)
            if (is_shown(MARKER(markers, LEFT, slot, gpu_hash(&markers->arena, device))) &&
                (fills_it ? show(markers, MARKER(markers, FILLED, slot))
                          : !is_shown(MARKER(markers, FILLED, slot))))
                return device;
    return 0;
}

/* Peers that came by way of device 0 may only be visiting. They would take a rank that has worked
 * away from its memory, so they do not count for it. */
static bool has_own_order(void)
{
    return is_shown(PICKED) || (!process.numbering.has_worked && is_shown(VISITED));
}

/* Where no proof can be had, a rank gets what it names, and its own GPU for all else. */
static bool may_move_unproven(bool is_named)
{
    return !is_named || process.numbering.has_worked;
}

/* For the first of a rank's threads and processes that asks. */
static int await_peers(struct markers *markers, int own, bool is_named)
{
    for (int slot = 0; slot <= fair_load() && !show(markers, MARKER(markers, ASKED, slot)); slot++)
        continue;
    if (!own && (stay_on_0(markers, 0) || process.numbering.has_worked))
        return 0;
    /* The rank that took its slot shows what it has left a moment later. */
    if (!own && (poll(NULL, 0, PAUSE_MS), !find_empty_gpu(markers, false)))
        return 0;
    const char *too_many = MARKER(markers, ASKED, fair_load()),
               *one_stays = MARKER(markers, STAYS, 0);
    long long start = clock_ms(), quiet_since = start;
    while (!has_own_order()) {
        long long now = clock_ms();
        bool is_proof_near = is_shown(too_many) && is_shown(one_stays);
        if (!is_proof_near || is_shown(SLOW))
            quiet_since = now;
        if (is_shown(PROVEN) || now - quiet_since >= VISIT_MS) {
            show(markers, PROVEN);
            return own ? own : find_empty_gpu(markers, true);
        }
        if (!is_proof_near && now - start >= PATIENCE_MS) {
            if (may_move_unproven(is_named))
                return own;
            /* The ranks that still wait can then see whether this one only visits. */
            if (stay_on_0(markers, own))
                return 0;
        }
        if (process.numbering.zero || !clock_pause(PAUSE_MS, start + LONGEST_SLOW_CALL_MS))
            return may_move_unproven(is_named) ? own : 0;
    }
    return 0;
}

/* What an earlier process of the rank got, or UNKNOWN. */
static int earlier_outcome(int local)
{
    struct arena arena = {0};
    int device = device_count() - 1;
    while (device >= 0 && !is_shown(arena_printf(&arena, GOT, local, device)))
        device--;
    arena_free(&arena);
    return device;
}

static int decide(struct markers *markers, int own, bool is_named)
{
    const struct inherited_state *rank = &process_decision()->state;
    int local = rank->local == UNKNOWN ? -rank->writer.pid : rank->local;
    const char *asking = MARKER(markers, ASKING, local);
    for (long long start = clock_ms(); !has_own_order() && !process.numbering.zero;) {
        if (show(markers, asking)) {
            int device = await_peers(markers, own, is_named);
            show(markers, MARKER(markers, GOT, local, device));
            return device;
        }
        bool can_show = errno == EADDRINUSE; /* not so with no descriptor left */
        /* This may be another program, with an order of its own. */
        int device = earlier_outcome(local);
        if (device != UNKNOWN && ((!device && !own) || clock_ms() - start >= VISIT_MS))
            return process.numbering.has_worked ? own : device;
        if (!can_show || !clock_pause(PAUSE_MS, start + LONGEST_SLOW_CALL_MS))
            return may_move_unproven(is_named) ? own : 0;
    }
    return 0;
}

static void show_move(struct markers *markers)
{
    process.proof.was_moved = true;
    show(markers, MOVED);
}

int proof_await(int own, bool is_named)
{
    if (!fair_load())
        return own;
    struct markers markers = {.saved_errno = errno};
    int device = decide(&markers, own, is_named);
    if (device)
        show_move(&markers);
    keep_up(&markers);
    return device;
}

void proof_show_pick(bool was_on_0)
{
    struct markers markers = {.saved_errno = errno};
    if (fair_load())
        show(&markers, was_on_0 ? VISITED : PICKED);
    if (fair_load() && process.numbering.has_worked && process.numbering.zero > slot_of(0))
        show_move(&markers);
    keep_up(&markers);
}

/* A marker that only this process holds, so that it can take it down again. */
static int show_for_now(const char *marker)
{
    struct markers markers = {.saved_errno = errno};
    int descriptor = helper_show_marker(name_of(&markers.arena, marker));
    keep_up(&markers);
    return descriptor;
}

void proof_count_pick(int device)
{
    struct markers markers = {.saved_errno = errno};
    int slot = 0;
    while (slot < fair_load() && show_for_now(MARKER(&markers, PICKS, device, slot)) < 0)
        slot++;
    if (slot && slot == fair_load())
        show(&markers, CROWDED);
    keep_up(&markers);
}

bool proof_picks_are_crowded(void)
{
    return is_shown(CROWDED);
}

static void take_down(int descriptor)
{
    int saved_errno = errno;
    if (descriptor >= 0 && node_socket_is_ours(descriptor)) /* the program may have closed it */
        close(descriptor);
    errno = saved_errno;
}

void proof_show_return(bool is_on_own_gpu)
{
    char marker[sizeof FILLED + 16];
    if (!process.proof.slot_on_0)
        return;
    snprintf(marker, sizeof marker, FILLED, process.proof.slot_on_0 - 1);
    if (is_on_own_gpu && process.proof.return_marker)
        return;
    int shown = is_on_own_gpu ? show_for_now(marker) : -1;
    take_down(atomic_exchange(&process.proof.return_marker, shown + 1) - 1);
}

int proof_begin_slow_call(void)
{
    return process.proof.slot_on_0 && !process.numbering.has_picked ? show_for_now(SLOW) : -1;
}

void proof_end_slow_call(int marker)
{
    take_down(marker);
}

bool proof_was_mistaken(bool ends_on_0)
{
    if (!fair_load() || (ends_on_0 && !process.proof.was_moved) || !is_shown(MOVED) ||
        !(is_shown(PICKED) || is_shown(VISITED)))
        return false;
    struct markers markers = {.saved_errno = errno};
    show(&markers, MARKER(&markers, ENDED, ends_on_0));
    bool was_mistaken = is_shown(MARKER(&markers, ENDED, !ends_on_0));
    keep_up(&markers);
    return was_mistaken;
}
