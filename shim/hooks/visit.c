#include "visit.h"

#include "state.h"
#include "util/clock.h"

enum { LONGEST_VISIT_MS = 5000 };

static struct visit_state *const state = &process.visit;

bool visit_has_begun(void)
{
    return !state->is_over && thread.visit.entered > 1;
}

bool visit_is_complete(int device_count)
{
    return visit_has_begun() && thread.visit.entered == device_count;
}

static void leave_last_device(void)
{
    long long now = clock_ms();
    if (now - thread.visit.since_ms >= LONGEST_VISIT_MS)
        state->is_visited[thread.visit.device] = false;
    thread.visit.since_ms = now;
}

void visit_note_request(int device, bool is_new)
{
    int zero = slot_device(process.numbering.zero), first = zero > 0 ? zero : 0;
    bool goes_on = thread.visit.entered && device == thread.visit.entered;
    if (state->is_over || (!goes_on && thread.visit.entered && device == thread.visit.device))
        return;
    if (goes_on || device == first)
        leave_last_device();
    for (int passed = 0; !goes_on && passed < thread.visit.entered; passed++)
        state->is_visited[passed ? passed : first] = false;
    thread.visit.entered = goes_on ? device + 1 : device == first;
    thread.visit.device = device;
    state->is_visited[device] = is_new && thread.visit.entered;
}

const _Atomic bool *visit_end(void)
{
    leave_last_device();
    state->is_over = true;
    return state->is_visited;
}
