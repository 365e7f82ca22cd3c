#include "runs.h"

#include "common/figures.h"
#include "core/report.h"

#include <stdlib.h>

enum { MOST_NAMED = 20, MOST_LIMITS = 1024 };

struct amounts {
    double *items;
    int count;
};

static int by_amount(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* And sorts them. */
static double median_of(struct amounts amounts)
{
    if (!amounts.count)
        return -1;
    qsort(amounts.items, amounts.count, sizeof *amounts.items, by_amount);
    return (amounts.items[(amounts.count - 1) / 2] + amounts.items[amounts.count / 2]) / 2;
}

static int by_end(const void *a, const void *b)
{
    return by_amount(&record_end_of(*(const struct record *const *)a)->time,
                     &record_end_of(*(const struct record *const *)b)->time);
}

static int by_gpu(const void *a, const void *b)
{
    const struct record *left = *(const struct record *const *)a,
                        *right = *(const struct record *const *)b;
    return left->host != right->host ? strverscmp(left->host, right->host)
                                     : left->gpus->index - right->gpus->index;
}

static double start_of(const struct record *run)
{
    return record_end_of(run)->time - record_end_of(run)->seconds;
}

static void note_limit(struct arena *arena, struct runs *runs, const struct record *run)
{
    int i = 0;
    while (i < runs->limit_count && (runs->limits[i]->host != run->host ||
                                     runs->limits[i]->gpus->identity != run->gpus->identity))
        i++;
    if (i == runs->limit_count && i < MOST_LIMITS)
        ARENA_PUSH(arena, runs->limits, runs->limit_count, run);
    if (i < MOST_LIMITS && start_of(run) > start_of(runs->limits[i]))
        runs->limits[i] = run;
}

static int peak_of(const struct record_end *end)
{
    int peak = -1;
    for (int i = 0; i < end->use_count; i++)
        peak = end->uses[i].peak_mib > peak ? end->uses[i].peak_mib : peak;
    return peak;
}

struct runs runs_of(struct arena *arena, struct records job)
{
    struct runs runs = {.largest_mib = -1};
    struct amounts waits = {0}, peaks = {0};
    for (const struct record *run = job.items; run < job.items + job.count; run++) {
        const struct record_end *end = run->facts & FACT_RUN ? record_end_of(run) : NULL;
        if (!end)
            continue;
        runs.finished += !end->status;
        if (end->status)
            ARENA_PUSH(arena, runs.failed, runs.failed_count, run);
        if (end->waited_seconds >= 0)
            ARENA_PUSH(arena, waits.items, waits.count, end->waited_seconds);
        if (end->auto_limit > 0 && run->gpu_count)
            note_limit(arena, &runs, run);
        if (peak_of(end) > 0)
            ARENA_PUSH(arena, peaks.items, peaks.count, peak_of(end));
        if (peak_of(end) > 0 && peak_of(end) > runs.largest_mib) {
            runs.largest_mib = peak_of(end);
            runs.largest_command = end->command;
        }
    }
    if (runs.failed_count)
        qsort(runs.failed, runs.failed_count, sizeof(struct record *), by_end);
    if (runs.limit_count)
        qsort(runs.limits, runs.limit_count, sizeof(struct record *), by_gpu);
    runs.median_mib = median_of(peaks);
    runs.median_wait = median_of(waits);
    runs.longest_wait = waits.count ? waits.items[waits.count - 1] : -1;
    return runs;
}

/* Rounded up to a size that is easy to type. */
static const char *size_for(struct arena *arena, double least_mib)
{
    enum { STEP_MIB = 256, WHOLE_GIBS_FROM = 4096 };
    long long mib = (long long)least_mib;
    return mib < WHOLE_GIBS_FROM ? arena_printf(arena, "%lldM", (mib / STEP_MIB + 1) * STEP_MIB)
                                 : arena_printf(arena, "%lldG", mib / 1024 + 1);
}

/* A tenth more than the peak, since that is only sampled. */
void runs_suggest_size(struct text *text, double peak_mib)
{
    text_printf(text, "             for runs like these, gpu-memory = %s\n",
                size_for(text->arena, 1.1 * peak_mib));
}

/* One size for unlike runs would leave most of the memory empty. */
static void show_memory(struct text *text, const struct runs *runs)
{
    struct arena *arena = text->arena;
    if (runs->largest_mib < 0)
        return;
    text_printf(text, "Peak memory  median %s, largest %s\n",
                figure_memory(arena, runs->median_mib), figure_memory(arena, runs->largest_mib));
    if (runs->largest_mib <= 1.5 * runs->median_mib)
        runs_suggest_size(text, runs->largest_mib);
    else if (runs->largest_command)
        text_printf(text, "             the largest was %s\n",
                    text_printable(arena, runs->largest_command));
}

static void show_limits(struct text *text, const struct runs *runs)
{
    static const char *const reasons[LIMIT_REASON_COUNT] = {
        [LIMIT_RISING] = "still on trial when the last run started",
        [LIMIT_NO_GAIN] = "more gained under a tenth",
        [LIMIT_BUSY] = "one run keeps it busy, and there is no MPS",
        [LIMIT_CPUS] = "the job's CPUs were full",
        [LIMIT_MOST] = "auto goes no higher",
        [LIMIT_UNMEASURED] = "it tells neither its work nor its power"};
    for (int i = 0; i < runs->limit_count && i < MOST_NAMED; i++) {
        const struct record *run = runs->limits[i];
        bool has_one_host = runs->limits[0]->host == runs->limits[runs->limit_count - 1]->host;
        text_printf(text, "%-13smax-per-gpu = %d on GPU %d%s%s: %s\n", i ? "" : "Limit found",
                    record_end_of(run)->auto_limit, run->gpus->index, has_one_host ? "" : " of ",
                    has_one_host ? "" : text_printable(text->arena, run->host),
                    reasons[record_end_of(run)->auto_reason]);
    }
    if (runs->limit_count > MOST_NAMED)
        text_printf(text, "             and %d more, which --json lists\n",
                    runs->limit_count - MOST_NAMED);
}

static void show_failed(struct text *text, const struct record *run)
{
    struct arena *arena = text->arena;
    const struct record_end *end = record_end_of(run);
    text_printf(text, "  %-11s%s\n",
                end->status == RECORD_KILLED ? "killed"
                                             : arena_printf(arena, "status %d", end->status),
                end->command ? text_printable(arena, end->command)
                             : arena_printf(arena, "process %d", run->pid));
    if (end->wanted_mib > 0)
        text_printf(text, "             out of GPU memory; start it with --gpu-memory %s\n",
                    size_for(arena, end->wanted_mib));
}

void runs_show_text(struct text *text, const struct runs *runs)
{
    show_memory(text, runs);
    if (runs->median_wait >= 0)
        text_printf(text, "Waits        median %s, longest %s\n",
                    figure_duration(text->arena, runs->median_wait),
                    figure_duration(text->arena, runs->longest_wait));
    show_limits(text, runs);
    text_printf(text, "Runs         %d finished, %d failed\n", runs->finished, runs->failed_count);
    for (int i = 0; i < runs->failed_count && i < MOST_NAMED; i++)
        show_failed(text, runs->failed[i]);
    if (runs->failed_count > MOST_NAMED)
        text_printf(
            text, "  and %d more, which 'gpuaffinity summary --json' lists from a --report-file\n",
            runs->failed_count - MOST_NAMED);
}

void runs_show_json(struct text *text, const struct runs *runs)
{
    if (!runs_have_ended(runs)) {
        text_add(text, "null");
        return;
    }
    text_printf(text, "{\"finished\":%d,\"failed\":[", runs->finished);
    for (int i = 0; i < runs->failed_count; i++) {
        const struct record_end *end = record_end_of(runs->failed[i]);
        text_add(text, i ? ",{\"command\":" : "{\"command\":");
        text_json(text, end->command);
        figure_json(text, "pid", runs->failed[i]->pid, 0);
        figure_json(text, "exit_status", end->status, 0);
        figure_json(text, "wanted_mib", end->wanted_mib, 0);
        text_add(text, "}");
    }
    text_add(text, "],\"limits\":[");
    for (int i = 0; i < runs->limit_count; i++) {
        const struct record_end *end = record_end_of(runs->limits[i]);
        text_add(text, i ? ",{\"host\":" : "{\"host\":");
        text_json(text, runs->limits[i]->host);
        figure_json(text, "gpu", runs->limits[i]->gpus->index, 0);
        text_printf(text, ",\"max_per_gpu\":%d,\"reason\":\"%s\"}", end->auto_limit,
                    report_limit_reason(end->auto_reason));
    }
    text_add(text, "]");
    figure_json(text, "median_wait_seconds", runs->median_wait, 3);
    figure_json(text, "longest_wait_seconds", runs->longest_wait, 3);
    figure_json(text, "median_peak_mib", runs->median_mib, 0);
    figure_json(text, "largest_peak_mib", runs->largest_mib, 0);
    text_add(text, ",\"largest_command\":");
    text_json(text, runs->largest_command);
    text_add(text, "}");
}
