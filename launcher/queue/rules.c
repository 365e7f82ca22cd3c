#include "rules.h"

#include "placement/gpu_load.h"

#include <limits.h>
#include <stdlib.h>

/* An ensemble that has had a place lets those go first that come within this time. */
enum { NEWCOMERS_MS = 600000 };

/* For a run whose size is not known: a context and a little more. */
enum { LEAST_MIB = 1024 };

/* A GPU's holders, summed up. */
struct occupancy {
    int runs, cap;
    long long spare_mib;
    bool is_idle_pool; /* all are pools' workers, some of them the head's fellows, and none works */
    int own_runs, largest_auto_mib;
    bool has_unknown_size;
};

static struct occupancy occupancy_of(const struct queue_head *head, const struct queue_gpu *gpu,
                                     bool counts_bookings, long long now_ms)
{
    struct occupancy sum = {gpu->claims, 0,
                            (long long)gpu->memory_mib - gpu->strangers_mib - gpu->unlisted_mib,
                            .largest_auto_mib = LEAST_MIB};
    int workers = 0, fellows = 0;
    for (const struct holder *holder = gpu->holders; holder < gpu->holders + gpu->holder_count;
         holder++) {
        if (holder->is_booking && !counts_bookings)
            continue;
        sum.runs += holder->is_booking;
        sum.own_runs += holder->is_own;
        sum.has_unknown_size |= holder->mib_is_auto && !holder->shown.mib;
        if (holder->mib_is_auto && holder->shown.mib > sum.largest_auto_mib)
            sum.largest_auto_mib = holder->shown.mib;
        workers += holder->shown.pool != 0;
        fellows += head->pool && holder->shown.pool == head->pool;
        if (holder->shown.cap && (!sum.cap || holder->shown.cap < sum.cap))
            sum.cap = holder->shown.cap;
        sum.spare_mib -=
            holder->shown.mib > holder->used_mib ? holder->shown.mib : holder->used_mib;
    }
    sum.is_idle_pool = fellows && workers == sum.runs && now_ms - gpu->active_ms >= RULES_IDLE_MS;
    return sum;
}

static int cap_on(const struct queue_head *head, const struct queue_gpu *gpu)
{
    return gpu->is_exclusive && !head->limits.has_mps ? 1 : head->limits.cap;
}

/* A run whose size is not known is taken to be like those beside it. */
static int promise_on(const struct queue_head *head, struct occupancy sum)
{
    return head->limits.mib_is_auto && !head->limits.mib ? sum.largest_auto_mib : head->limits.mib;
}

/* A run that has a GPU to itself needs no margin. */
static int mib_alone(const struct queue_head *head)
{
    return head->limits.mib -
           (head->limits.mib_is_auto ? head->limits.mib / (RULES_MARGIN_PART + 1) : 0);
}

/* Once the GPU's runs have ended. One whose memory is not known takes one run at a time. */
static bool could_fit(const struct queue_head *head, const struct queue_gpu *gpu)
{
    return !gpu->memory_mib || mib_alone(head) <= gpu->memory_mib - gpu->strangers_mib;
}

/* Memory of no process in sight is a cache or the driver's, which no wait would free; unless the
 * GPU works, and so has a user that is hidden from us. */
static bool has_memory(const struct queue_head *head, const struct queue_gpu *gpu,
                       struct occupancy sum)
{
    bool has_hidden_user = gpu->memory_mib && gpu->is_working && !gpu->strangers_mib &&
                           mib_alone(head) > sum.spare_mib;
    return !promise_on(head, sum) || promise_on(head, sum) <= sum.spare_mib ||
           (!sum.runs && could_fit(head, gpu) && !has_hidden_user);
}

static struct obstacle limit_on(const struct queue_head *head, const struct queue_gpu *gpu,
                                struct occupancy sum)
{
    int cap = cap_on(head, gpu);
    if (head->has_tasks)
        return (struct obstacle){0};
    if (gpu->is_exclusive && !head->limits.has_mps && gpu->has_process && !gpu->claims)
        return (struct obstacle){OBSTACLE_EXCLUSIVE, 1};
    if (sum.is_idle_pool)
        return (struct obstacle){head->limits.mib_is_auto || has_memory(head, gpu, sum)
                                     ? OBSTACLE_NONE
                                     : OBSTACLE_IDLE_POOL,
                                 head->limits.mib};
    if (head->limits.cap_is_auto && sum.own_runs >= gpu->auto_cap)
        return (struct obstacle){OBSTACLE_AUTO_CAP, gpu->auto_cap};
    if (head->limits.mib_is_auto && sum.has_unknown_size)
        return (struct obstacle){OBSTACLE_UNKNOWN_SIZE, 0};
    if (gpu->is_out_of_memory)
        return (struct obstacle){OBSTACLE_ALLOCATION, 0};
    if (cap && sum.runs >= cap)
        return (struct obstacle){OBSTACLE_OWN_CAP, cap};
    if (sum.cap && sum.runs >= sum.cap)
        return (struct obstacle){OBSTACLE_OTHERS_CAP, sum.cap};
    return (struct obstacle){has_memory(head, gpu, sum) ? OBSTACLE_NONE : OBSTACLE_MEMORY,
                             promise_on(head, sum)};
}

bool rules_has_room(const struct queue_head *head, const struct queue_gpu *gpu, long long now_ms)
{
    return !limit_on(head, gpu, occupancy_of(head, gpu, false, now_ms)).kind;
}

static long long turn_ms(const struct queue_head *head)
{
    return head->served_ms ? head->served_ms + NEWCOMERS_MS : head->asked_ms;
}

/* Whether an earlier waiter has reserved the GPU, or could take a place there now. */
static bool must_yield(const struct queue_head *head, const struct queue_gpu *gpu)
{
    for (const struct turn *turn = gpu->turns; turn < gpu->turns + gpu->turn_count; turn++) {
        bool is_earlier =
            turn->is_own || (turn->is_booking == head->limits.is_booking ? turn->ms < turn_ms(head)
                                                                         : head->limits.is_booking);
        if (is_earlier &&
            (turn->is_reservation || (!turn->is_own && (!turn->cap || gpu->claims < turn->cap))))
            return true;
    }
    return false;
}

/* One group, as a head finds it. */
struct offer {
    const struct queue_group *group;
    struct obstacle obstacle; /* the worst */
    struct gpu_load load;
    int ready_count;
    long long spare_mib;
    bool passes_cap, lacks_memory, is_wanted;
    bool is_worth_reserving;
};

static void add_turn(struct arena *arena, struct queue_gpu *gpu, const struct queue_head *head,
                     bool is_reservation)
{
    struct turn turn = {turn_ms(head), is_reservation ? 0 : cap_on(head, gpu),
                        head->limits.is_booking, is_reservation, true};
    for (const struct turn *shown = gpu->turns; shown < gpu->turns + gpu->turn_count; shown++)
        if (shown->is_own && shown->cap == turn.cap && shown->is_booking == turn.is_booking &&
            shown->is_reservation == is_reservation)
            return;
    ARENA_PUSH(arena, gpu->turns, gpu->turn_count, turn);
}

static struct obstacle obstacle_on(const struct queue_head *head, const struct queue_gpu *gpu,
                                   long long now_ms)
{
    struct occupancy sum = occupancy_of(head, gpu, false, now_ms);
    struct obstacle obstacle = limit_on(head, gpu, sum);
    if (obstacle.kind || head->has_tasks || sum.is_idle_pool)
        return obstacle;
    if (head->limits.is_booking && limit_on(head, gpu, occupancy_of(head, gpu, true, now_ms)).kind)
        return (struct obstacle){OBSTACLE_BOOKINGS, 0};
    return (struct obstacle){must_yield(head, gpu) ? OBSTACLE_TURN : OBSTACLE_NONE, 0};
}

static struct offer offer_of(const struct queue_head *head, const struct queue_group *group,
                             long long now_ms)
{
    struct offer offer = {group, .spare_mib = LLONG_MAX, .is_worth_reserving = true};
    for (int i = 0; i < group->count; i++) {
        const struct queue_gpu *gpu = group->gpus[i];
        struct occupancy sum = occupancy_of(head, gpu, head->limits.is_booking, now_ms);
        struct obstacle obstacle = obstacle_on(head, gpu, now_ms);
        bool lacks_memory = !has_memory(head, gpu, sum);
        gpu_load_add(&offer.load,
                     (struct gpu_use){occupancy_of(head, gpu, true, now_ms).runs, 0,
                                      gpu->has_process, false},
                     head->limits.has_mps);
        offer.obstacle = obstacle.kind > offer.obstacle.kind ? obstacle : offer.obstacle;
        offer.ready_count += !obstacle.kind;
        offer.spare_mib = sum.spare_mib < offer.spare_mib ? sum.spare_mib : offer.spare_mib;
        offer.passes_cap |= sum.is_idle_pool;
        offer.lacks_memory |= lacks_memory;
        offer.is_wanted |= gpu->is_wanted;
        /* Keeping others off is of no use where their ending would not make room. */
        offer.is_worth_reserving &= obstacle.kind <= OBSTACLE_MEMORY && !must_yield(head, gpu) &&
                                    (!lacks_memory || (sum.runs && could_fit(head, gpu)));
    }
    offer.is_worth_reserving &= group->count > 1 || offer.lacks_memory;
    return offer;
}

/* Groups come nearest first. */
static bool is_better(const struct queue_head *head, const struct offer *offer,
                      const struct offer *best)
{
    if (!best->group || offer->passes_cap != best->passes_cap)
        return !best->group || best->passes_cap;
    if (offer->group->number == head->preferred_group ||
        best->group->number == head->preferred_group)
        return offer->group->number == head->preferred_group;
    return offer->group->distance == best->group->distance &&
           gpu_load_is_lighter(offer->load, best->load);
}

/* It keeps to its GPUs unless others are clearly nearer, or it might never get any. */
static bool is_nearer_to_room(const struct queue_head *head, const struct offer *offer,
                              const struct offer *best)
{
    if (!best->group || offer->ready_count != best->ready_count)
        return !best->group || offer->ready_count > best->ready_count;
    return head->limits.mib && offer->spare_mib != best->spare_mib
               ? offer->spare_mib > best->spare_mib
               : offer->group == head->reserved;
}

static void go_on_waiting(struct arena *arena, struct queue_head *head, long long now_ms)
{
    for (const struct queue_group *group = head->groups; group < head->groups + head->group_count;
         group++) {
        for (int i = 0; i < group->count; i++) {
            struct queue_gpu *gpu = group->gpus[i];
            enum obstacle_kind kind = obstacle_on(head, gpu, now_ms).kind;
            bool needs_only_a_slot =
                group->count == 1 &&
                has_memory(head, gpu, occupancy_of(head, gpu, false, now_ms)) &&
                (kind == OBSTACLE_TURN || kind == OBSTACLE_OWN_CAP || kind == OBSTACLE_OTHERS_CAP);
            gpu->is_wanted |= !head->limits.is_booking;
            if (group == head->reserved || needs_only_a_slot)
                add_turn(arena, gpu, head, group == head->reserved);
        }
    }
}

static struct grant consider(struct arena *arena, struct queue_head *head, long long now_ms)
{
    struct offer best = {0}, nearest = {0}, contested = {0};
    head->obstacle = (struct obstacle){0};
    for (int i = 0; i < head->group_count; i++) {
        struct offer offer = offer_of(head, &head->groups[i], now_ms);
        if (!offer.obstacle.kind && is_better(head, &offer, &best))
            best = offer;
        if (offer.is_wanted && is_better(head, &offer, &contested))
            contested = offer;
        if (offer.is_worth_reserving && is_nearer_to_room(head, &offer, &nearest))
            nearest = offer;
        if (!i || offer.obstacle.kind < head->obstacle.kind)
            head->obstacle = offer.obstacle;
    }
    /* Loaded waiters would take every free place before it had loaded, so it loads and joins them.
     */
    if (!best.group && head->limits.is_booking && !head->has_loaded_run)
        best = contested;
    if (best.group)
        return (struct grant){head, best.group, best.passes_cap};
    head->reserved = nearest.group;
    go_on_waiting(arena, head, now_ms);
    return (struct grant){0};
}

static int by_turn(const void *a, const void *b)
{
    const struct queue_head *left = *(struct queue_head *const *)a,
                            *right = *(struct queue_head *const *)b;
    long long order = left->limits.is_booking - right->limits.is_booking;
    order = order ? order : turn_ms(left) - turn_ms(right);
    order = order ? order : left->asked_ms - right->asked_ms;
    return (order > 0) - (order < 0);
}

struct grant rules_next_grant(struct arena *arena, struct queue_head **heads, int count,
                              long long now_ms)
{
    struct grant grant = {0};
    if (count)
        qsort(heads, count, sizeof(struct queue_head *), by_turn);
    for (int i = 0; !grant.head && i < count; i++)
        grant = consider(arena, heads[i], now_ms);
    return grant;
}
