#include "reporting.h"

#include "process.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_bool has_reported;

static const struct gpu *confirmed(struct arena *arena, const struct node *node,
                                   const struct gpu *expected, int ordinal,
                                   struct diagnostics *diagnostics)
{
    if (expected->is_instance) /* cuDeviceGetUuid would name the whole GPU */
        return expected;
    struct gpu *gpu = arena_alloc(arena, 1, sizeof *gpu);
    const struct gpu *listed = NULL;
    *gpu = driver_describe(arena, &node->driver, ordinal, diagnostics);
    if (!gpu->uuid)
        return expected;
    if (gpu_list_find_uuid(&node->set.node, gpu->uuid, &listed))
        return listed;
    gpu->index = expected->index; /* without NVML, an inherited number is all there is to go by */
    return gpu;
}

static struct gpu_group ask_driver(struct arena *arena, const struct decision *decision,
                                   int ordinal, struct diagnostics *diagnostics)
{
    static const struct gpu unknown = {.index = UNKNOWN};
    const struct placement *placement = &decision->placement;
    struct gpu_group group = {0};
    bool is_own = placement_owns(placement, ordinal);
    for (int i = 0; i < (is_own ? placement->group.count : 1); i++)
        ARENA_PUSH(arena, group.gpus, group.count,
                   confirmed(arena, &decision->node, is_own ? placement->group.gpus[i] : &unknown,
                             is_own ? placement->ordinals[i] : ordinal, diagnostics));
    if (!is_own)
        diagnostics_note(diagnostics, "moved",
                         arena_printf(arena, "the program picked this GPU itself, in place of %s",
                                      gpu_label(arena, placement->group.gpus[0])),
                         NULL);
    return group;
}

static void write_report(const struct decision *decision, int ordinal, enum progress progress)
{
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    if (decision_take_report_turn(decision)) {
        struct report report = decision_report(decision);
        struct diagnostics shown = {0};
        report.progress = progress;
        report.diagnostics = &shown;
        if (ordinal != UNKNOWN && report.gpus.count)
            report.gpus = ask_driver(&arena, decision, ordinal, &diagnostics);
        process_lock();
        diagnostics_merge(&shown, &decision->diagnostics);
        process_unlock();
        diagnostics_merge(&shown, &diagnostics);
        report_write(&arena, report_line(&arena, &report), &report, &diagnostics);
        diagnostics_free(&shown);
    }
    process_deliver(&diagnostics);
    arena_free(&arena);
}

void reporting_write(int ordinal, enum progress progress)
{
    const struct decision *decision = process_decision();
    if (!decision || has_reported || atomic_exchange(&has_reported, true) ||
        decision->role.kind != ROLE_RANK ||
        decision->node.config.settings.of[KEY_REPORT].word == REPORT_OFF)
        return;
    int saved_errno = errno;
    if (decision->state.pid == getpid()) /* not in a forked child */
        write_report(decision, ordinal, progress);
    errno = saved_errno;
}

__attribute__((destructor)) static void report_at_exit(void)
{
    reporting_write(UNKNOWN, CONTEXT_NOT_YET);
}
