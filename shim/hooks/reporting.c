#include "reporting.h"

#include "core/gpu_usage.h"
#include "core/survey.h"
#include "process.h"
#include "visit.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum occasion_kind { AT_DRIVER, AT_MPI, AT_MPI_NOT_ASKING, AT_USE, AT_EXIT };

struct observed_node {
    struct arena arena;
    struct node node;
};

static struct report_state *const state = &process.report;

static const struct decision *reporting_decision(void)
{
    const struct decision *decision = process_decision();
    bool is_due = decision &&
                  (decision->role.kind == ROLE_RANK || decision->role.kind == ROLE_OBSERVED) &&
                  settings_want_report(&decision->node.config.settings);
    return is_due && !thread.stack.is_choosing && decision->pid == getpid() ? decision : NULL;
}

static void survey_observed(void *driver_is_started)
{
    struct arena holder = {0};
    struct observed_node *made = arena_alloc(&holder, 1, sizeof *made);
    *made = (struct observed_node){holder, process_decision()->node};
    survey_as_observer(&made->arena, &made->node, process_decision()->library_directory,
                       *(bool *)driver_is_started);
    if (!atomic_compare_exchange_strong(&state->observed, &(struct observed_node *){NULL}, made)) {
        holder = made->arena;
        arena_free(&holder);
    }
}

/* Whether the list that the driver reads is someone else's, so that the placement says nothing. */
static bool is_only_observed(const struct decision *decision)
{
    return decision->role.kind == ROLE_OBSERVED || process_has_given_way();
}

static const struct node *node_of(const struct decision *decision, bool driver_is_started)
{
    if (!is_only_observed(decision))
        return &decision->node;
    if (!state->observed)
        process_set_up(survey_observed, &driver_is_started);
    return &state->observed->node;
}

const struct driver *reporting_driver(bool is_in_use)
{
    const struct decision *decision = reporting_decision();
    return decision && (is_in_use || state->observed) ? &node_of(decision, true)->driver : NULL;
}

/* The first line waits for what it is to tell: whether MPI had a context, and which GPU a program
 * takes that chooses for itself. */
static bool is_time_for_first_line(const struct decision *decision, enum occasion_kind occasion)
{
    const struct node *node = &decision->node;
    if (occasion == AT_EXIT)
        return decision->role.kind != ROLE_OBSERVED || state->usage.used.count ||
               state->progress != CONTEXT_NOT_YET;
    if (state->progress == CONTEXT_NOT_YET &&
        string_list_find(&node->names.libraries, MPI_LIBRARIES) &&
        !text_same(decision->placement.rank.launcher, "torchrun"))
        return false;
    bool may_set_list = process_names_is_interpreter(&node->names) &&
                        decision->placement.group.count && !state->usage.confirmed.count;
    return state->usage.used.count || !(is_only_observed(decision) ||
                                        decision->placement.method == METHOD_NONE || may_set_list);
}

/* The report as things stand. Its diagnostics are `shown`, which the caller frees. */
static struct report report_now(struct arena *arena, const struct decision *decision,
                                const struct node *node, const struct placement *placement,
                                struct gpu_group gpus, const struct diagnostics *diagnostics,
                                struct diagnostics *shown)
{
    struct report report = decision_report(arena, decision);
    report.node = node;
    report.placement = placement;
    report.progress = state->progress;
    report.event = state->has_written ? EVENT_MOVED : EVENT_START;
    report.sequence = state->line_count;
    report.is_redirected = process.was_redirected;
    report.can_fold =
        state->usage.used.count && state->usage.used.devices[0] && !process.picks_unseen;
    report.diagnostics = shown;
    if (is_only_observed(decision))
        report.visible = getenv(VISIBLE_VARIABLE);
    diagnostics_merge(shown, &decision->diagnostics);
    diagnostics_merge(shown, diagnostics);
    if ((is_only_observed(decision) && process_has_set_list()) || process.late_device)
        diagnostics_note(shown, "own-list", "the program set " VISIBLE_VARIABLE " itself", NULL);
    if (process.visit.is_over && state->usage.used.count == 1 && !state->usage.used.devices[0])
        diagnostics_note(shown, "opens-all",
                         "the program opens every GPU as it starts, and so stays on device 0",
                         NULL);
    report.gpus = gpus;
    gpu_usage_add_notes(arena, &state->usage, &report, process_has_left_mpi(),
                        process.proof.was_moved ? slot_device(process.numbering.zero) : UNKNOWN,
                        shown);
    return report;
}

/* A destructor is not told the status. */
static void note_exit_status(int status, void *unused)
{
    (void)unused;
    state->exit_status = (status & 0xff) + 1;
}

/* A user's verdict waits for all ranks of MPI, even for an observed one that never uses a GPU. */
static bool is_sampled(const struct decision *decision)
{
    const struct value *usage = &decision->node.config.settings.of[KEY_USAGE];
    return usage->word == USAGE_YES &&
           (state->is_of_interest || decision->role.kind == ROLE_RANK ||
            (usage->origin.layer > LAYER_SITE && state->progress != CONTEXT_NOT_YET));
}

static void update(enum occasion_kind occasion, int device)
{
    const struct decision *decision = reporting_decision();
    if (!decision)
        return;
    int saved_errno = errno;
    struct arena arena = {0};
    struct diagnostics diagnostics = {0}, shown = {0};
    thread.stack.own_calls++;

    /* The driver is asked outside the lock. */
    bool is_due_at_exit =
        occasion == AT_EXIT && !state->has_written && is_time_for_first_line(decision, AT_EXIT);
    const struct node *node = occasion == AT_USE || is_due_at_exit || state->observed
                                  ? node_of(decision, occasion != AT_EXIT)
                                  : &decision->node;
    struct placement placement = decision->placement;
    if (is_only_observed(decision))
        placement = (struct placement){.rank = placement.rank,
                                       .method = METHOD_NONE,
                                       .binding = placement.binding,
                                       .mps = node->set.under_mps ? MPS_FOUND : MPS_OFF};
    struct gpu_group confirmed = device != UNKNOWN && !state->has_written
                                     ? gpu_usage_confirm(&arena, node, &placement, &diagnostics)
                                     : (struct gpu_group){0};
    const struct gpu *gpu = occasion == AT_USE
                                ? gpu_usage_identify(&arena, node, &placement, device, &diagnostics)
                                : NULL;

    process_lock();
    if (occasion == AT_MPI && state->progress == CONTEXT_NOT_YET)
        state->progress = device == UNKNOWN ? CONTEXT_MISSED_MPI : CONTEXT_CAME_FIRST;
    if (occasion == AT_MPI_NOT_ASKING && state->progress == CONTEXT_NOT_YET)
        state->progress = CONTEXT_NOT_ASKED_FOR;
    gpu_usage_set_confirmed(&state->usage, confirmed);
    bool has_moved = (gpu && gpu_usage_add(&state->usage, gpu, device, process_has_given_way())) ||
                     state->names_visited_gpus;
    state->names_visited_gpus = false;
    bool is_news = has_moved || (gpu && process.was_redirected && !state->has_told_of_redirect);
    if (state->has_written ? is_news : is_time_for_first_line(decision, occasion)) {
        bool is_ours = state->has_written || decision_take_report_turn(decision);
        bool had_no_gpu = decision->role.kind == ROLE_OBSERVED && !state->usage.used.count &&
                          !node->set.granted.count;
        struct gpu_group gpus = gpu_usage_name(&state->usage, &placement);
        if (is_ours && !had_no_gpu) {
            struct report report =
                report_now(&arena, decision, node, &placement, gpus, &diagnostics, &shown);
            if (state->has_written && !has_moved)
                report.event = EVENT_REDIRECTED;
            state->has_told_of_redirect = report.is_redirected;
            report_write(&arena, &report, &diagnostics);
        }
        state->line_count++;
        state->has_written = true;
        state->is_of_interest = !had_no_gpu;
    }
    if (is_sampled(decision)) {
        struct report report = report_now(
            &arena, decision, node, &placement,
            state->has_written ? state->usage.named.group : placement.group, &diagnostics, &shown);
        report.never_called_cuda = occasion == AT_EXIT && !process.has_started_cuda;
        sampling_ask(&arena, decision, &report, state->usage.used.group,
                     occasion == AT_EXIT ? SAMPLING_LAST : SAMPLING_UPDATE, state->sampler,
                     &diagnostics);
        if (!state->sampler && occasion != AT_EXIT)
            on_exit(note_exit_status, NULL);
        state->sampler =
            state->sampler ? state->sampler : sampling_name(&state->usage.arena, decision);
    }
    diagnostics_free(&shown);
    process_unlock();

    thread.stack.own_calls--;
    process_deliver(&diagnostics);
    arena_free(&arena);
    errno = saved_errno;
}

void reporting_at_driver(int device)
{
    if (reporting_decision() && !state->has_written)
        update(AT_DRIVER, device);
}

void reporting_at_warning(void)
{
    update(AT_DRIVER, UNKNOWN);
}

void reporting_at_mpi(int device, bool wants_context)
{
    update(wants_context ? AT_MPI : AT_MPI_NOT_ASKING, device);
}

void reporting_at_use(int device)
{
    if (device >= 0 && device < MOST_DEVICES && !state->has_stopped_counting &&
        !atomic_exchange(&state->is_known_use[device], true))
        update(AT_USE, device);
}

static bool ends_visit(void)
{
    const struct driver *driver =
        visit_has_begun() && !state->device_count ? reporting_driver(true) : NULL;
    int count = 0;
    thread.stack.own_calls++;
    if (process_end_own_call(driver ? DRIVER_CALL(driver, cuDeviceGetCount, &count)
                                    : CU_NOT_FOUND) == CU_OK)
        state->device_count = count;
    return visit_is_complete(state->device_count);
}

/* A runtime that has visited each device does so once more as it ends. */
static void stop_counting(int status, void *unused)
{
    (void)status, (void)unused;
    state->has_stopped_counting = true;
}

static void forget_visited_gpus(void)
{
    int saved_errno = errno;
    const _Atomic bool *is_visited = visit_end();
    process_lock();
    for (int device = 0; device < MOST_DEVICES; device++) {
        if (is_visited[device])
            gpu_usage_remove(&state->usage, device);
        state->names_visited_gpus |= is_visited[device] && state->has_written;
        state->is_known_use[device] = false; /* so that the next use is reported in any case */
    }
    process_unlock();
    on_exit(stop_counting, NULL);
    errno = saved_errno;
}

void reporting_at_request(int device)
{
    if (device < 0 || device >= MOST_DEVICES)
        return;
    /* A runtime may set the context again once it has retained it. */
    bool is_repeat = earlier_call(1) == HANDLER_retain && device == thread.visit.device;
    if (!is_repeat && ends_visit())
        forget_visited_gpus();
    visit_note_request(device, !state->is_known_use[device]);
    reporting_at_use(device);
}

void reporting_at_reset(void)
{
    if (ends_visit())
        forget_visited_gpus();
}

void reporting_at_redirect(int device)
{
    if (!atomic_exchange(&process.was_redirected, true) && device < MOST_DEVICES) {
        state->is_known_use[device] = true;
        update(AT_USE, device);
    }
}

enum sampling_result reporting_at_end(int status)
{
    const char *name = state->sampler && process_decision() && process_decision()->pid == getpid()
                           ? atomic_exchange(&state->sampler, NULL)
                           : NULL;
    return name ? sampling_end(name, SAMPLING_END, status == UNKNOWN ? UNKNOWN : status & 0xff)
                : SAMPLED_WHOLE;
}

__attribute__((destructor)) static void report_at_exit(void)
{
    if (!process_decision())
        return;
    struct diagnostics diagnostics = {0};
    update(AT_EXIT, UNKNOWN);
    enum sampling_result result = reporting_at_end(state->exit_status - 1);
    if (result != SAMPLED_WHOLE)
        sampling_warn(result == SAMPLED_IN_PART ? "was ended while the job ran" : "does not answer",
                      &diagnostics);
    process_deliver(&diagnostics);
}
