/* The handlers for the driver's calls that make a context, or make one current. */
#include "context.h"
#include "cuda_start.h"
#include "numbering.h"
#include "proof.h"
#include "redirect.h"
#include "reporting.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The true number of the thread's device, where anything depends on it. */
static int current_device(void)
{
    int device = UNKNOWN;
    const struct driver *driver =
        process_view()->selects ? &process_decision()->node.driver : reporting_driver(true);
    thread.stack.own_calls++;
    int result = driver ? DRIVER_CALL(driver, cuCtxGetDevice, &device) : CU_NOT_FOUND;
    return process_end_own_call(result) == CU_OK ? device : UNKNOWN;
}

/* The program asks for the device that it calls `number`. Returns the true number. */
static int request(int number, bool is_for_good)
{
    int device = number ? number : numbering_request_0();
    if (number && process.late_list)
        cuda_start_check_late_device(number);
    if (number && !numbering_note_pick(number))
        numbering_note_work();
    else if (is_for_good)
        numbering_note_choice(number);
    return device;
}

/* A thread's name for the rank's GPU is pushed and popped with its context. */
enum { NAME_BITS = 2 };

static void push_name(void)
{
    thread.pushed_names = thread.pushed_names << NAME_BITS | thread.name;
    thread.last_set = NULL;
}

int on_pop(const struct call *call)
{
    int result = call_real(call);
    if (result == CU_OK && !process_call_is_ours()) {
        thread.name = thread.pushed_names & ((1U << NAME_BITS) - 1);
        thread.pushed_names >>= NAME_BITS;
        thread.last_set = NULL;
    }
    return result;
}

/* A runtime retains a context after it has set the device, or to reach a peer. Neither chooses a
 * GPU. */
static int retain_for_runtime(int number)
{
    if (number != current_device())
        return number ? number : numbering_zero_for_memory();
    if (number == numbering_own_device())
        numbering_note_work();
    return number;
}

static bool is_for_peer(const struct call *call, int device)
{
    return call->kind == CALLER_RUNTIME && current_device() != UNKNOWN &&
           current_device() != device;
}

/* For a call whose last letter is the device. Returns the device that got the context. */
static int make_context(const struct call *call, int *result)
{
    word *argument = &call->arguments[strlen(call->hook->letters) - 1];
    int number = fold_device(process_view(), (int)*argument), device = number, count = 0;
    bool is_created = call->hook->handler == HANDLER_create;
    if (numbering_applies() && call->kind == CALLER_RUNTIME && !is_created) {
        device = retain_for_runtime(number);
    } else if (numbering_applies() && OWN_CALL(cuDeviceGetCount, &count) == CU_OK && number >= 0 &&
               number < count) {
        device = request(number, is_created);
        if (device == numbering_own_device())
            process.retained_name = number ? NAME_TRUE : NAME_0;
    }
    *argument = (word)device;
    process_close_pool();
    int marker = proof_begin_slow_call();
    *result = call_real(call);
    proof_end_slow_call(marker);
    if (*result != CU_OK)
        context_note_refusal(*result,
                             device == numbering_own_device() || is_for_peer(call, device));
    return device;
}

int on_retain(const struct call *call)
{
    int result = CU_OK, device = make_context(call, &result);
    if (result == CU_OK && !process_call_is_ours()) {
        context_note_primary(device, *(void **)call->arguments[0]);
        context_note_use(device);
    }
    /* A context that is not current is a peer's, or is yet to be entered. */
    if (result == CU_OK && process_call_is_programs() && device == current_device())
        reporting_at_use(device);
    return result;
}

int on_create(const struct call *call)
{
    int result = CU_OK, device = make_context(call, &result);
    thread.has_had_context |= result == CU_OK;
    if (result == CU_OK && !process_call_is_ours())
        push_name();
    if (result == CU_OK && process_decision() && process_call_is_programs()) {
        if (device == numbering_own_device())
            thread.name = process.retained_name;
        context_note_current(device, true);
        context_note_use(device);
    }
    return result;
}

int on_reset(const struct call *call)
{
    int marker = proof_begin_slow_call(), result = redirect_call(call, numbering_zero_for_state);
    proof_end_slow_call(marker);
    if (result == CU_OK && numbering_applies())
        numbering_note_reset((int)call->arguments[0]);
    if (result == CU_OK && process_call_is_programs())
        reporting_at_reset();
    return result;
}

/* A runtime that needs a context and finds none sets device 0's, from the same piece of its code.
 * cudaDeviceReset and then cudaSetDevice(0) make the same two calls, but from far apart. */
static bool is_runtimes_default(const struct call *call)
{
    enum { SAME_PIECE_BYTES = 1024 };
    return thread.found_none_at && earlier_call(1) == HANDLER_get_current &&
           labs((const char *)call->caller - (const char *)thread.found_none_at) < SAME_PIECE_BYTES;
}

/* What the caller means by a context on the rank's GPU. A runtime has a handle for each number.
 * Others got the one handle under either name, or found it current. */
static enum gpu_name name_of_own_context(const struct call *call)
{
    return call->kind == CALLER_RUNTIME                        ? NAME_TRUE
           : earlier_call(1) == HANDLER_retain || !thread.name ? process.retained_name
                                                               : thread.name;
}

/* The program has made `asked` current, and it is not the one that it last did. Returns the true
 * number of the device that the thread is to be on. */
static int follow_context(const struct call *call, void *asked, bool is_named)
{
    int number = asked == context_primary(0) ? 0 : current_device();
    bool is_for_good = call->hook->handler == HANDLER_set;
    if (!numbering_applies() || number == UNKNOWN)
        return number;
    if (call->kind == CALLER_RUNTIME)
        context_note_primary(number, asked);
    if (!is_named && !number)
        return numbering_begin_work();
    if (number != numbering_own_device() || call->kind == CALLER_RUNTIME)
        return request(number, is_for_good);
    enum gpu_name name = name_of_own_context(call);
    return name ? request(name == NAME_0 ? 0 : number, is_for_good) : number;
}

static void name_thread(const struct call *call, const void *asked)
{
    if (asked == context_primary(0))
        thread.name = NAME_0;
    else if (asked == context_primary(numbering_own_device()))
        thread.name = name_of_own_context(call);
}

/* The program has made another context current than it last did. Puts the rank's instead of
 * device 0's where that is due, and returns the call's result. */
__attribute__((noinline)) static int change_context(const struct call *call, void *asked,
                                                    bool is_named)
{
    int saved_errno = errno, result = CU_OK, device = follow_context(call, asked, is_named);
    if (numbering_applies() && device > 0 && current_device() == 0) {
        void *own = redirect_primary(device);
        result = own ? OWN_CALL(cuCtxSetCurrent, own) : CU_DEVICE_UNAVAILABLE;
        if (!own)
            context_put_down();
    }
    /* A shared runtime picks inside a call that we wrap, but may set again what it has retained. */
    if (device > 0 && call->kind == CALLER_RUNTIME && !thread.stack.runtime_depth &&
        !(earlier_call(1) == HANDLER_retain && process.is_used[device % MOST_DEVICES]))
        process.picks_unseen = true;
    if (result == CU_OK && !is_named) /* which is work, and no visit */
        reporting_at_use(device);
    if (device != UNKNOWN && result == CU_OK)
        context_note_current(device, false);
    errno = saved_errno;
    return result;
}

/* A communication library may ready the rank's context in a runtime that it shares with the
 * program, whose work there would then go unseen. */
static void note_context_of_library(void)
{
    if (thread.stack.runtime_depth && !thread.stack.mpi_depth && process_view()->selects &&
        numbering_awaits_first_work() && current_device() == numbering_own_device())
        numbering_note_work();
}

/* Stands for the context as this caller names it. Runtimes and others may mean different numbers
 * by one handle. */
static void *key_of(const struct call *call)
{
    return (void *)(call->arguments[0] + (call->kind == CALLER_RUNTIME));
}

static int make_current(const struct call *call, void *_Atomic *last)
{
    void *asked = (void *)call->arguments[0], *key = key_of(call);
    bool is_repeat = key == *last, is_numbered = asked && numbering_applies();
    int zero = slot_device(process.numbering.zero);
    if (is_numbered && zero > 0 && asked == context_primary(0) && context_primary(zero))
        call->arguments[0] = (word)context_primary(zero);
    int result = call_real(call);
    if (result != CU_OK || process_call_is_ours())
        return result;
    thread.has_had_context |= asked != NULL;
    if (last == &process.last_pushed)
        push_name();
    if (!process_call_is_programs())
        note_context_of_library();
    if (!asked || !process_call_is_programs() || !process_decision())
        return result;

    bool is_named = !is_runtimes_default(call);
    if (!is_repeat) {
        result = change_context(call, asked, is_named);
        *last = is_named && result == CU_OK ? key : NULL;
    }
    if (is_numbered && is_named)
        name_thread(call, asked);
    /* Only a repeat is known to have gone to the driver as it is to stay. */
    thread.last_set = is_repeat && is_named && last == &process.last_set ? key : NULL;
    thread.last_set_as = (void *)call->arguments[0];
    return result;
}

/* cudaSetDevice comes here on every call, nearly always with the same context. */
int on_set(const struct call *call)
{
    if (!thread.last_set || key_of(call) != thread.last_set ||
        thread.last_set != process.last_set || !process_call_is_programs())
        return make_current(call, &process.last_set);
    call->arguments[0] = (word)thread.last_set_as;
    return call_real(call);
}

int on_push(const struct call *call)
{
    return make_current(call, &process.last_pushed);
}
