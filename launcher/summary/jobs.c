#include "jobs.h"

#include <stdlib.h>
#include <string.h>

static int by_text(const char *a, const char *b)
{
    return a == b ? 0 : !a || !b ? !a - !b : strverscmp(a, b);
}

#define ORDER(comparison)         \
    do {                          \
        int order = (comparison); \
        if (order)                \
            return order;         \
    } while (0)
#define BY_TEXT(field) ORDER(by_text(a->field, b->field))
#define BY_NUMBER(field) ORDER((a->field > b->field) - (a->field < b->field))

/* With no id, only its size and its launch tell one job from another. */
int jobs_compare(const struct record *a, const struct record *b)
{
    BY_TEXT(job);
    BY_TEXT(user);
    BY_NUMBER(attempt);
    if (!a->job) {
        BY_TEXT(launch);
        BY_NUMBER(world_size);
        BY_NUMBER(round);
    }
    return 0;
}

static int by_launch_name(const struct record *a, const struct record *b)
{
    BY_TEXT(job);
    BY_TEXT(user);
    BY_NUMBER(attempt);
    BY_TEXT(launch);
    return 0;
}

static int by_rank(const struct record *a, const struct record *b)
{
    ORDER(by_launch_name(a, b));
    BY_NUMBER(world_size);
    BY_NUMBER(rank);
    if (a->rank < 0 && a->local >= 0) {
        BY_TEXT(host);
        BY_NUMBER(local);
    }
    return a->rank < 0 ? (a->local >= 0) - (b->local >= 0) : 0;
}

static int by_process(const struct record *a, const struct record *b)
{
    ORDER(by_rank(a, b));
    BY_TEXT(host);
    BY_NUMBER(pid);
    BY_NUMBER(id);
    return 0;
}

/* The first reports had no time, and there it says nothing. */
static unsigned first_gpu(const struct record *line)
{
    return line->time && line->gpu_count && !(line->facts & FACT_LATER_LINE) ? line->gpus->identity
                                                                             : 0;
}

/* Where lines have no id, each later one names more GPUs than the one before. */
static int by_process_then_line(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    ORDER(by_process(a, b));
    ORDER((int)(a->facts & FACT_ENDED) - (int)(b->facts & FACT_ENDED));
    if (a->id && a->facts & FACT_ENDED) /* one may have been written ahead */
        ORDER((record_end_of(a)->time > record_end_of(b)->time) -
              (record_end_of(a)->time < record_end_of(b)->time));
    BY_NUMBER(sequence);
    ORDER((int)(a->facts & FACT_LATER_LINE) - (int)(b->facts & FACT_LATER_LINE));
    BY_NUMBER(time);
    BY_NUMBER(gpu_count);
    ORDER((first_gpu(a) > first_gpu(b)) - (first_gpu(a) < first_gpu(b)));
    BY_NUMBER(round);
    return 0;
}

/* Until rounds are numbered, `round` is the position in the input. */
static int by_age(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    BY_NUMBER(time);
    BY_NUMBER(round);
    return 0;
}

static int by_launch(const struct record *a, const struct record *b)
{
    ORDER(jobs_compare(a, b));
    BY_TEXT(launch);
    ORDER((int)(a->facts & FACT_ALONE) - (int)(b->facts & FACT_ALONE));
    BY_NUMBER(world_size);
    BY_NUMBER(round);
    return 0;
}

static int by_node(const struct record *a, const struct record *b)
{
    ORDER(by_launch(a, b));
    BY_TEXT(host);
    return 0;
}

static int by_node_then_rank(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    ORDER(by_node(a, b));
    BY_NUMBER(local);
    BY_NUMBER(rank);
    BY_NUMBER(pid);
    return 0;
}

static struct records next_run(struct records *rest,
                               int (*compare)(const struct record *, const struct record *))
{
    struct records run = {rest->items, 0};
    while (run.count < rest->count && compare(run.items, run.items + run.count) == 0)
        run.count++;
    rest->items += run.count;
    rest->count -= run.count;
    return run;
}

static void number_rounds(struct records processes)
{
    qsort(processes.items, processes.count, sizeof *processes.items, by_age);
    for (size_t i = 0; i < processes.count; i++) {
        struct record *record = &processes.items[i];
        /* Processes with no number are one job's separate runs, or an unknown launcher's ranks. */
        bool is_peer = record->rank < 0 && record->local < 0 && (record->job || record->launch);
        record->round = is_peer ? 0 : (int)i;
    }
}

/* Whether the next line of the same kind tells of the same process: it was read twice, or was
 * written ahead for a rank that then lived on. */
static bool is_repeated(const struct record *line, const struct record *next)
{
    const struct record_end *end = record_end_of(line), *later = record_end_of(next);
    if (!end != !later || next->facts & FACT_LATER_LINE || first_gpu(line) != first_gpu(next))
        return false;
    if (!end)
        return line->time == next->time;
    double apart = (later->time - later->seconds) - (end->time - end->seconds);
    return end->status == RECORD_KILLED || line->facts & FACT_UNCONFIRMED
               ? apart > -1 && apart < 1
               : apart == 0 && end->time == later->time;
}

static bool stands_for_a_process(struct records lines, size_t position)
{
    return !(lines.items[position].facts & FACT_LATER_LINE) &&
           (position + 1 == lines.count ||
            !is_repeated(&lines.items[position], &lines.items[position + 1]));
}

static void keep_last(struct records lines, fact_set earlier_facts, struct records *kept)
{
    struct record last = lines.items[lines.count - 1];
    last.time = lines.items->time;
    last.facts |= earlier_facts;
    kept->items[kept->count++] = last;
}

/* For stored reports, whose lines have no id. Process ids come round again, and each container
 * counts from 1. So lines with one pid are of as many processes as have started or ended. */
static void guess_processes(struct records lines, struct records *kept)
{
    size_t starts = 0, ends = 0;
    fact_set earlier_facts = 0;
    for (size_t i = 0; i < lines.count; i++) {
        *(lines.items[i].facts & FACT_ENDED ? &ends : &starts) += stands_for_a_process(lines, i);
        earlier_facts |= lines.items[i].facts & (FACT_MOVED_ON | FACT_HABITS);
    }
    if (starts <= 1 && ends <= 1) {
        keep_last(lines, ends ? earlier_facts : 0, kept);
        return;
    }
    for (size_t i = 0, passed = 0; i < lines.count; i++)
        if (stands_for_a_process(lines, i) &&
            (lines.items[i].facts & FACT_ENDED || ++passed > ends))
            kept->items[kept->count++] = lines.items[i];
}

static int by_rank_of(const void *a, const void *b)
{
    return by_rank(a, b);
}

/* Outside a scheduler's job, a `run` with several runs is a job of its own. One with a single run
 * is part of a loop, and stays with its terminal's. */
static void part_ensembles(struct records all)
{
    bool has_changed = false;
    for (struct records rest = all, runs; (runs = next_run(&rest, by_launch_name)).count;) {
        for (struct record *run = runs.items; run < runs.items + runs.count; run++) {
            if (!(run->facts & FACT_RUN) || !run->launch)
                continue;
            run->job = runs.count > 1 ? run->launch : run->job;
            run->launch = NULL;
            has_changed = true;
        }
    }
    if (has_changed)
        qsort(all.items, all.count, sizeof *all.items, by_rank_of);
}

struct records jobs_sort(struct intake intake)
{
    struct records rest = {intake.records, intake.count}, all = {intake.records, 0};
    if (!rest.count)
        return all;
    for (size_t i = 0; i < rest.count; i++)
        rest.items[i].round = (int)i;
    qsort(rest.items, rest.count, sizeof *rest.items, by_process_then_line);
    for (struct records lines; (lines = next_run(&rest, by_process)).count;) {
        if (lines.items->id) /* `all` ends at or before `lines` */
            keep_last(lines, 0, &all);
        else
            guess_processes(lines, &all);
    }
    part_ensembles(all);
    rest = all;
    for (struct records processes; (processes = next_run(&rest, by_rank)).count;)
        number_rounds(processes);
    qsort(all.items, all.count, sizeof *all.items, by_node_then_rank);
    return all;
}

struct records jobs_next(struct records *rest)
{
    return next_run(rest, jobs_compare);
}

struct records jobs_next_launch(struct records *rest)
{
    return next_run(rest, by_launch);
}

struct records jobs_next_node(struct records *rest)
{
    return next_run(rest, by_node);
}
