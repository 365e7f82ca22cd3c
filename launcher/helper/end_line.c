#include "end_line.h"

#include "common/figures.h"
#include "core/report.h"
#include "util/clock.h"

#include <time.h>

enum { SPANS_IN_TEXT = 8 };

static bool was_used(const struct sampled_gpu *gpu)
{
    double busy = mean_value(gpu->tally.busy);
    return gpu->use == USE_SEEN || gpu->has_had_child ||
           (gpu->use == USE_READY && (busy < 0 || busy >= 1)) ||
           (gpu->use == USE_GIVEN && busy >= 1 && gpu->tally.peak_mib >= 0);
}

static double watts_of(const struct usage_tally *tally)
{
    return tally->lost_energy ? NOT_MEASURED : mean_value(tally->watts);
}

static void add_json_gpu(struct text *text, const struct sampled_rank *rank,
                         const struct sampled_gpu *gpu)
{
    const struct usage_tally *tally = &gpu->tally;
    double percents[TALLY_MOST_SPANS];
    int count = usage_tally_timeline(tally, TALLY_MOST_SPANS, percents);
    text_add(text, "{\"uuid\":");
    text_json(text, *gpu->uuid ? gpu->uuid : NULL);
    figure_json(text, "busy_percent", mean_value(tally->busy), 1);
    figure_json(text, "sm_percent", mean_value(tally->sms), 1);
    figure_json(text, "energy_joules", watts_of(tally) < 0 ? NOT_MEASURED : tally->watts.sum / 1000,
                1);
    text_add(text, ",\"busy_timeline\":");
    for (int i = 0; i < count; i++)
        text_printf(text, "%s%s", i ? "," : "[", figure_text(text->arena, percents[i], 0, "null"));
    text_add(text, count ? "]" : "null");
    figure_json(text, "memory_peak_mib", tally->peak_mib, 0);
    figure_json(text, "memory_mib", gpu->meter->memory_mib, 0);
    figure_json(text, "processes", tally->processes, 0);
    figure_json(text, "unsampled_seconds", (double)(tally->from_ms - rank->header.start_ms) / 1000,
                3);
    text_add(text, "}");
}

static void add_json(struct text *text, const struct sampled_rank *rank, const char *ended,
                     long long end_ms, const char *command)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long long time_ms = now.tv_sec * 1000LL + now.tv_nsec / 1000000 - (clock_ms() - end_ms);
    text_printf(text, "%s,\"time\":\"%s\",\"time_ms\":%ld,\"ended\":", rank->texts[SAMPLING_JSON],
                report_time(text->arena, time_ms / 1000), (long)(time_ms % 1000));
    text_json(text, ended);
    figure_json(text, "exit_status", rank->exit_status, 0);
    figure_json(text, "seconds", (double)(end_ms - rank->header.start_ms) / 1000, 3);
    figure_json(text, "cpu_seconds", rank->cpu_seconds, 3);
    if (command) {
        text_add(text, ",\"command\":");
        text_json(text, command);
    }
    text_add(text, ",\"usage\":[");
    for (int i = 0, shown = 0; i < rank->gpu_count; i++) {
        if (was_used(&rank->gpus[i])) {
            text_add(text, shown++ ? "," : "");
            add_json_gpu(text, rank, &rank->gpus[i]);
        }
    }
    text_add(text, "]}\n");
}

static void add_text_gpu(struct text *text, const struct sampled_gpu *gpu)
{
    const struct usage_tally *tally = &gpu->tally;
    double percents[SPANS_IN_TEXT];
    text_printf(text, "; %s", gpu->label);
    if (mean_value(tally->busy) >= 0)
        text_printf(text, " busy %.0f%% %s", mean_value(tally->busy),
                    figure_timeline(text->arena, percents,
                                    usage_tally_timeline(tally, SPANS_IN_TEXT, percents)));
    else
        text_add(text, " activity not measured");
    if (mean_value(tally->sms) >= 0)
        text_printf(text, ", SMs %.0f%%", mean_value(tally->sms));
    if (watts_of(tally) >= 0)
        text_printf(text, ", %.0f W", watts_of(tally));
    if (tally->peak_mib >= 0)
        text_printf(text, "; peak memory %s", figure_memory(text->arena, tally->peak_mib));
}

const char *end_line(struct arena *arena, const struct sampled_rank *rank, const char *ended,
                     long long now_ms, enum end_form form)
{
    struct text text = text_new(arena);
    double seconds = (double)(now_ms - rank->header.start_ms) / 1000;
    if (form != END_AS_TEXT) {
        add_json(&text, rank, ended, now_ms, form == END_FOR_USER ? rank->command : NULL);
        return text.data;
    }
    text_printf(&text, "%s: %s after %s", rank->texts[SAMPLING_SPEAKER],
                text_same(ended, "killed") ? ended
                : rank->exit_status > 0
                    ? arena_printf(arena, "ended with status %d", rank->exit_status)
                    : "ended",
                figure_duration(arena, seconds));
    size_t length = text.length;
    for (int i = 0; i < rank->gpu_count; i++)
        if (was_used(&rank->gpus[i]))
            add_text_gpu(&text, &rank->gpus[i]);
    text_add(&text, text.length == length ? "; it used no GPU\n" : "\n");
    return text.data;
}
