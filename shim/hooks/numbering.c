#include "numbering.h"

#include "fork_gate.h"
#include "proof.h"
#include "reporting.h"
#include "util/helper.h"
#include "util/node_socket.h"

#include <errno.h>
#include <unistd.h>

static struct numbering_state *const state = &process.numbering;

/* A rank and its children show each other the numbering under this name. */
static const char *marker_of(struct arena *arena, int zero)
{
    return arena_printf(arena, SOCKET_NUMBERING,
                        procfs_name(arena, process_decision()->state.writer), zero);
}

/* Threads may race here, and the first decides for all. */
static bool settle(int zero)
{
    return atomic_compare_exchange_strong(&state->zero, &(int){0}, slot_of(zero));
}

static void settle_for_children_too(int zero)
{
    int saved_errno = errno;
    struct arena arena = {0};
    if (settle(zero) && (zero || process_view()->ordinal))
        helper_show_marker(marker_of(&arena, zero));
    arena_free(&arena);
    errno = saved_errno;
}

void numbering_inherit(void)
{
    if (state->zero || !process_view()->selects || process_decision()->role.kind != ROLE_CHILD)
        return;
    int count = 0, saved_errno = errno;
    struct arena arena = {0};
    OWN_CALL(cuDeviceGetCount, &count);
    for (int zero = 0; zero < count && !state->zero; zero++)
        if (node_socket_is_held(marker_of(&arena, zero)))
            settle(zero);
    arena_free(&arena);
    errno = saved_errno;
}

/* A runtime goes on believing what it read about device 0, which must therefore hold for both. */
static bool is_like_device_0(int device)
{
    char names[2][NV_TEXT_SIZE] = {"", ""};
    OWN_CALL(cuDeviceGetName, names[0], NV_TEXT_SIZE - 1, 0);
    OWN_CALL(cuDeviceGetName, names[1], NV_TEXT_SIZE - 1, device);
    return text_same(names[0], names[1]);
}

void numbering_follow_late_list(int device)
{
    process.late_device = slot_of(device);
    state->kind = KIND_HEARS_TRUE;
    if (is_like_device_0(device))
        settle(device);
}

bool numbering_starts_at_0(void)
{
    if (state->kind == KIND_UNKNOWN) {
        int saved_errno = errno;
        struct arena arena = {0};
        fork_gate_enter();
        struct string_list libraries = process_names_loaded_libraries(&arena);
        fork_gate_leave();
        state->kind = process_names_is_interpreter(&process_decision()->node.names) ||
                              string_list_find(&libraries, "libtorch*")
                          ? KIND_HEARS_0
                          : KIND_HEARS_TRUE;
        arena_free(&arena);
        errno = saved_errno;
    }
    return state->kind == KIND_HEARS_0 || state->heard == slot_of(0);
}

static void settle_on_request(bool is_named)
{
    int saved_errno = errno;
    struct diagnostics diagnostics = {0};
    state->has_asked_for_0 |= is_named;
    numbering_inherit();
    int zero = state->zero || process.late_device ? numbering_own_device()
                                                  : proof_await(numbering_own_device(), is_named);
    /* Work that is there already counts for more: its pointers must stay good. */
    if (zero && !state->zero && !state->has_worked && !is_like_device_0(zero)) {
        zero = 0;
        diagnostics_advise(
            &diagnostics, SCOPE_SOME_RANKS, "unlike-gpus",
            "the program uses device 0, and stays there because this rank's GPU is of another "
            "model",
            (struct cure){.settings = process.late_device ? "context = lazy" : "method = mask"});
    }
    settle_for_children_too(zero);
    process_deliver(&diagnostics);
    errno = saved_errno;
}

int numbering_request_0(void)
{
    if (!state->zero)
        settle_on_request(true);
    state->has_left_0 = false;
    if (process.proof.return_marker)
        proof_show_return(false);
    int zero = slot_device(state->zero);
    if (zero && !process.was_redirected)
        reporting_at_redirect(zero);
    return zero;
}

int numbering_zero_for_identity(void)
{
    return state->zero ? slot_device(state->zero) : 0;
}

int numbering_zero_for_state(void)
{
    return state->zero ? slot_device(state->zero) : state->has_worked ? numbering_own_device() : 0;
}

int numbering_zero_for_memory(void)
{
    return numbering_awaits_first_work() ? numbering_request_0() : numbering_zero_for_state();
}

void numbering_note_work(void)
{
    if (numbering_awaits_first_work())
        state->has_worked = true;
}

int numbering_begin_work(void)
{
    if (numbering_awaits_first_work() && numbering_starts_at_0())
        settle_on_request(false);
    numbering_note_work();
    return numbering_zero_for_state();
}

void numbering_note_reset(int device)
{
    if (!state->zero && device == numbering_own_device())
        state->has_worked = false;
}

bool numbering_note_pick(int device)
{
    state->has_left_0 = true;
    if (state->has_picked)
        return true;
    if (slot_of(device) == state->heard) {
        proof_show_return(true);
        return false;
    }
    /* Children that name no device are better off on the rank's GPU than on the real device 0. */
    if (state->has_worked)
        settle_for_children_too(numbering_own_device());
    else
        settle(0);
    if (atomic_exchange(&state->has_picked, true))
        return true;
    proof_show_pick(state->has_asked_for_0);
    if (process.mpi_device && !state->has_asked_for_0)
        proof_count_pick(device);
    return true;
}

void numbering_note_choice(int number)
{
    int first = 0;
    if (!atomic_compare_exchange_strong(&state->first_chosen, &first, slot_of(number)) &&
        first != slot_of(number))
        state->has_chosen_several = true;
}

/* The device other than 0 on which new threads start, or UNKNOWN. */
static int only_pick(void)
{
    return state->first_chosen > slot_of(0) && !state->has_chosen_several &&
                   !rank_is_alone(&process_decision()->placement.rank)
               ? slot_device(state->first_chosen)
               : UNKNOWN;
}

int numbering_default_device(void)
{
    int zero = slot_device(state->zero);
    return only_pick() != UNKNOWN       ? only_pick()
           : zero == UNKNOWN            ? numbering_own_device()
           : !zero && state->has_picked ? UNKNOWN
                                        : zero;
}

void numbering_answer(int *device)
{
    if (!device || *device != numbering_own_device() || state->zero == slot_of(0))
        return;
    bool hears_0 = thread.name   ? thread.name == NAME_0
                   : state->zero ? only_pick() != *device
                                 : numbering_starts_at_0();
    if (hears_0)
        *device = 0;
    else if (!state->zero && !state->heard)
        state->heard = slot_of(*device);
}

/* Only now is it known that the program has stayed where it is. */
__attribute__((destructor)) static void warn_if_order_came_late(void)
{
    const struct decision *decision = process_decision();
    bool ends_on_0 = !state->has_left_0;
    if (!process_view()->selects || decision->pid != getpid() ||
        (ends_on_0 && !numbering_zero_for_identity()) || !proof_was_mistaken(ends_on_0))
        return;
    struct diagnostics diagnostics = {0};
    diagnostics_advise(&diagnostics, SCOPE_SOME_RANKS, "late-order",
                       "the program picked its GPUs only after several ranks had used device 0, so "
                       "a rank that it keeps on device 0 is on another GPU, which it may share",
                       (struct cure){.settings = "enable = no",
                                     .advice = "have each rank pick its GPU before it uses one"});
    process_deliver(&diagnostics);
}
