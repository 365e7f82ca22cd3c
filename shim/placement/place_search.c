#include "place_search.h"

#include "placement.h"
#include "util/node_socket.h"

/* One group, as it is now. */
struct offer {
    struct candidate candidate;
    struct gpu_load *loads;
    gpu_bits gpus;
    int count, ready_count, runs, spare_mib;
    bool is_busy, is_inherited, is_reserved, lacks_memory, can_never_fit;
};

static struct gpu_group group_of(const struct search *search, int candidate)
{
    return search->request.node->groups.items[search->choice.candidates[candidate].group];
}

struct search search_begin(const struct node *node, struct policy_choice choice)
{
    const struct settings *settings = &node->config.settings;
    struct search search = {
        {node, {settings_cap(settings), settings_gpu_mib(settings)}, .family = 0},
        choice,
        NULL,
        false};
    struct claim_store *store = claim_store_of_node();
    int kept = 0;
    for (int i = 0; !placement_has_mps(node) && i < choice.count; i++) {
        struct gpu_group group = group_of(&search, i);
        bool is_taken = false;
        for (int j = 0; j < group.count; j++)
            is_taken |= group.gpus[j]->compute_mode == COMPUTE_EXCLUSIVE && group.gpus[j]->busy &&
                        !store->count(store, gpu_identity(group.gpus[j]), &(int){0});
        if (!is_taken)
            choice.candidates[kept++] = choice.candidates[i];
    }
    search.choice.count = kept ? kept : choice.count;
    search.reserves = search.request.limits.mib || search_queue_request(&search).width > 1;
    return search;
}

struct queue_request search_queue_request(const struct search *search)
{
    struct queue_request asked = {.limits = search->request.limits};
    for (int i = 0; i < search->choice.count; i++) {
        struct gpu_group group = group_of(search, i);
        asked.width = group.count > asked.width ? group.count : asked.width;
        for (int j = 0; j < group.count; j++) {
            asked.gpus |= queue_bit(&search->request.node->set.node, group.gpus[j]);
            asked.limits.cap =
                places_cap(&search->request, group.gpus[j]) == 1 ? 1 : asked.limits.cap;
        }
    }
    return asked;
}

bool search_may_succeed(const struct search *search)
{
    for (int i = 0; i < search->choice.count; i++) {
        const struct gpu *gpu = group_of(search, i).gpus[0];
        int cap = places_cap(&search->request, gpu);
        if (!cap || claim_store_has_low_slot(gpu_identity(gpu), cap))
            return true;
    }
    return false;
}

static bool has_limit(const struct place_request *request)
{
    return request->limits.cap || request->limits.mib;
}

static bool must_yield(struct arena *arena, const struct search *search,
                       const struct string_list *names, const struct gpu_load *load)
{
    const struct place_request *request = &search->request;
    return search->ticket && !request->ancestor.pid && !request->passes_cap &&
           queue_must_yield(arena, search->ticket, names,
                            queue_bit(&request->node->set.node, load->gpu), load);
}

static struct offer offer_of(struct arena *arena, const struct search *search,
                             const struct string_list *names, int candidate)
{
    const struct place_request *request = &search->request;
    struct gpu_group group = group_of(search, candidate);
    struct offer offer = {search->choice.candidates[candidate],
                          arena_alloc(arena, group.count, sizeof *offer.loads),
                          .count = group.count};
    for (int i = 0; i < group.count; i++) {
        struct gpu_load *load = &offer.loads[i];
        *load = places_measure(arena, request, names, group.gpus[i]);
        offer.gpus |= queue_bit(&request->node->set.node, group.gpus[i]);
        /* Who held an exclusive GPU before a wait may have left since. */
        bool is_taken = !has_limit(request) && load->gpu->busy && load->own_slot == UNKNOWN &&
                        places_cap(request, load->gpu);
        offer.ready_count += places_has_room(request, load) && !is_taken;
        offer.runs = load->runs > offer.runs ? load->runs : offer.runs;
        offer.spare_mib =
            !i || load->spare_mib < offer.spare_mib ? load->spare_mib : offer.spare_mib;
        offer.is_busy |= load->gpu->busy && !load->runs && !placement_has_mps(request->node);
        offer.is_inherited |= load->own_slot != UNKNOWN;
        offer.lacks_memory |= !places_has_memory(request, load);
        offer.can_never_fit |= load->gpu->memory && load->most_mib < request->limits.mib;
        offer.is_reserved |= must_yield(arena, search, names, load);
    }
    return offer;
}

/* Candidates come nearest first. With no limit to stop them, runs would pile up on the nearest. */
static bool is_better(const struct place_request *request, const struct offer *offer,
                      const struct offer *best)
{
    bool is_as_near = offer->candidate.distance == best->candidate.distance;
    if (!best->loads)
        return true;
    if (offer->runs != best->runs)
        return offer->runs < best->runs && (is_as_near || !has_limit(request));
    return is_as_near && best->is_busy && !offer->is_busy;
}

/* It keeps to its GPUs unless others are clearly nearer, or it might never get any. */
static bool is_nearer_to_room(const struct search *search, const struct offer *offer,
                              const struct offer *best)
{
    if (offer->can_never_fit || offer->is_reserved || (offer->count == 1 && !offer->lacks_memory))
        return false;
    if (!best->loads || offer->ready_count != best->ready_count)
        return !best->loads || offer->ready_count > best->ready_count;
    return offer->spare_mib != best->spare_mib ? offer->spare_mib > best->spare_mib
                                               : offer->gpus == search->ticket->reserved;
}

static enum slot_result look(struct search *search, struct claim *claim, bool by_claims_alone)
{
    struct arena arena = {0};
    struct string_list names = by_claims_alone ? (struct string_list){0} : node_socket_list(&arena);
    struct offer best = {0}, nearest = {0};
    for (int i = 0; i < search->choice.count; i++) {
        struct offer offer = offer_of(&arena, search, &names, i);
        if (offer.ready_count == offer.count && !offer.is_reserved &&
            (offer.is_inherited || !search->request.ancestor.pid) &&
            is_better(&search->request, &offer, &best))
            best = offer;
        if (search->ticket && search->reserves && is_nearer_to_room(search, &offer, &nearest))
            nearest = offer;
    }
    enum slot_result result =
        !best.loads ? SLOT_IN_USE
        : claim     ? places_take(&arena, &search->request, best.loads, best.count, &names)
                    : SLOT_TAKEN_NOW;
    if (by_claims_alone && result == SLOT_TAKEN_NOW &&
        must_yield(&arena, search, &names, best.loads))
        result = SLOT_IN_USE;
    if (result != SLOT_TAKEN_NOW)
        claim_store_give_back();
    else if (claim)
        *claim = (struct claim){best.candidate.group, best.loads->own_slot, false};
    if (search->ticket && !search->request.ancestor.pid)
        queue_reserve(search->ticket, nearest.gpus);
    arena_free(&arena);
    return result;
}

enum slot_result search_look(struct search *search, struct claim *claim)
{
    return look(search, claim, false);
}

/* Listing the names takes 20 ms beside 1,000 waiters, and taking a place lists them anyway. */
enum slot_result search_take_freed_slot(struct search *search, struct claim *claim)
{
    enum slot_result result = look(search, claim, true);
    return result == SLOT_IN_USE ? search_look(search, claim) : result;
}
