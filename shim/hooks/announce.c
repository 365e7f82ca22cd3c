#include "announce.h"

#include "process.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_bool announced;

static const struct gpu *confirmed(const struct node *node, const struct gpu *expected, int ordinal,
                                   struct notes *notes)
{
    if (expected->is_instance) /* cuDeviceGetUuid would name the whole GPU */
        return expected;
    struct gpu *gpu = arena_alloc(notes->arena, 1, sizeof *gpu);
    const struct gpu *listed = NULL;
    *gpu = driver_describe(&node->driver, ordinal, notes);
    if (!gpu->uuid)
        return expected;
    if (gpus_find_uuid(&node->set.node, gpu->uuid, &listed))
        return listed;
    gpu->index = expected->index; /* without NVML, an inherited number is all there is to go by */
    return gpu;
}

static struct group ask_driver(const struct decision *decision, int ordinal, struct notes *notes)
{
    static const struct gpu unknown = {.index = UNKNOWN};
    const struct outcome *outcome = &decision->outcome;
    struct group group = {0};
    bool is_own = false;
    for (int i = 0; i < outcome->group.count; i++)
        is_own |= outcome->ordinals[i] == ordinal;
    for (int i = 0; i < (is_own ? outcome->group.count : 1); i++)
        ARENA_PUSH(notes->arena, group.gpus, group.count,
                   confirmed(&decision->node, is_own ? outcome->group.gpus[i] : &unknown,
                             is_own ? outcome->ordinals[i] : ordinal, notes));
    if (!is_own)
        notes_add(notes, NOTE_REPORT, "the program picked this GPU itself, in place of %s",
                  gpu_label(notes->arena, outcome->group.gpus[0]));
    return group;
}

static void write_report(const struct decision *decision, int ordinal, enum progress progress)
{
    struct arena arena = {0};
    struct notes notes = {.arena = &arena};
    if (decision_take_report_turn(decision, &arena)) {
        struct report report = decision_report(decision);
        struct notes shown = {.arena = &arena};
        report.progress = progress;
        report.notes = &shown;
        if (ordinal != UNKNOWN && report.gpus.count)
            report.gpus = ask_driver(decision, ordinal, &notes);
        process_lock();
        notes_merge(&shown, &decision->notes);
        process_unlock();
        notes_merge(&shown, &notes);
        report_write(report_line(&arena, &report), &report, &notes);
    }
    process_deliver(&notes);
}

void announce(int ordinal, enum progress progress)
{
    const struct decision *decision = process_decision();
    if (!decision || announced || atomic_exchange(&announced, true) ||
        decision->role != ROLE_RANK ||
        decision->node.config.settings.of[KEY_REPORT].word == REPORT_OFF)
        return;
    int saved_errno = errno;
    if (decision->marker.pid == getpid()) /* not in a forked child */
        write_report(decision, ordinal, progress);
    errno = saved_errno;
}

__attribute__((destructor)) static void announce_at_exit(void)
{
    announce(UNKNOWN, CONTEXT_NOT_YET);
}
