/* Reads one JSON report with Jansson, as launcher/findings/reported.h asks. */
#include "findings/reported.h"

#include <float.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A line's values all die together, so handing them out in a row saves a quarter of the time. */
static _Alignas(max_align_t) char arena[256 * 1024];
static size_t arena_used;

static void *allocate(size_t size)
{
    size_t rounded = (size / _Alignof(max_align_t) + 1) * _Alignof(max_align_t);
    if (rounded > sizeof arena - arena_used)
        return malloc(size);
    arena_used += rounded;
    return arena + arena_used - rounded;
}

static void release(void *memory)
{
    if ((size_t)memory - (size_t)arena >= sizeof arena)
        free(memory);
}

/* Whether a member of this line has a type that we never write, as after a spreadsheet. */
static bool is_altered;

static const char *text_of(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    is_altered |= value && !json_is_string(value) && !json_is_null(value);
    return json_string_value(value);
}

/* Tools that know one kind of number write 4 as 4.0. */
static double amount_of(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    is_altered |= value && !json_is_number(value) && !json_is_null(value);
    return json_is_number(value) && json_number_value(value) >= 0 ? json_number_value(value) : -1;
}

static int number_of(const json_t *object, const char *name)
{
    double amount = amount_of(object, name);
    int number = amount < INT_MAX ? (int)amount : -1;
    is_altered |= number >= 0 && number != amount;
    return number;
}

static short count_of(const json_t *object, const char *name)
{
    int number = number_of(object, name);
    return (short)(number < SHRT_MAX ? number : SHRT_MAX);
}

static void add_code(struct reported *line, const char *code)
{
    if (code && line->code_count < REPORTED_MOST_WORDS)
        line->codes[line->code_count++] = code;
}

static void read_words(const json_t *report, struct reported *line)
{
    static const char *const members[FIELD_COUNT] = {"event",  "enable",  "method",
                                                     "policy", "context", "mps"};
    json_t *codes = json_object_get(report, "codes"),
           *warnings = json_object_get(report, "warnings"),
           *ready = json_object_get(report, "context_ready"),
           *settings = json_object_get(report, "settings");
    is_altered |= (ready && !json_is_boolean(ready) && !json_is_null(ready)) ||
                  (codes && !json_is_array(codes));
    line->missed_context = json_is_false(ready);
    line->can_fold = json_is_true(json_object_get(report, "can_fold"));
    line->code_count = line->setting_count = 0;
    for (enum reported_field field = 0; field < FIELD_COUNT; field++)
        line->words[field] = text_of(report, members[field]);
    for (size_t i = 0; i < json_array_size(codes); i++)
        add_code(line, json_string_value(json_array_get(codes, i)));
    for (void *at = json_object_iter(settings); at && line->setting_count < REPORTED_MOST_WORDS;
         at = json_object_iter_next(settings, at))
        line->settings[line->setting_count++] = (struct reported_setting){
            json_object_iter_key(at), json_string_value(json_object_iter_value(at))};
    /* The first reports had no codes. */
    for (size_t i = 0; !codes && i < json_array_size(warnings); i++) {
        const char *warning = json_string_value(json_array_get(warnings, i));
        add_code(line, !warning                                    ? NULL
                       : strstr(warning, ", far from ")            ? "far"
                       : strstr(warning, "picked this GPU itself") ? "moved"
                                                                   : NULL);
    }
}

static int time_of(const char *text)
{
    struct tm parts = {0};
    /* Spreadsheets and databases put a space for the T. */
    const char *rest = text ? strptime(text, "%Y-%m-%d", &parts) : NULL;
    rest = rest && *rest ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    is_altered |= text && !rest;
    long long seconds = rest ? timegm(&parts) - RECORD_EPOCH : 0;
    return seconds > 0 && seconds < INT_MAX ? (int)seconds : 0;
}

/* The first reports did not count the node's GPUs, but a rank sees no more than there are. */
static short count_visible(const char *list)
{
    int count = list && *list && *list != '-';
    for (; count && *list; list++)
        count += list[0] == ',' && list[1];
    return (short)(count < SHRT_MAX ? count : SHRT_MAX);
}

static void read_end(const json_t *report, int time, struct record_end *end)
{
    const json_t *listed = json_object_get(report, "usage");
    double ms = amount_of(report, "time_ms"), seconds = amount_of(report, "seconds"),
           waited = amount_of(report, "waited_seconds");
    is_altered |= seconds < 0 || seconds > INT_MAX ||
                  (listed && !json_is_array(listed) && !json_is_null(listed));
    *end = (struct record_end){.time = time + (ms > 0 && ms < 1000 ? ms / 1000 : 0),
                               .command = text_of(report, "command"),
                               .seconds = (float)seconds,
                               .waited_seconds = (float)(waited < INT_MAX ? waited : -1),
                               .wanted_mib = number_of(report, "wanted_mib"),
                               .auto_limit = count_of(report, "auto_limit")};
    const char *ended = text_of(report, "ended");
    short status = count_of(report, "exit_status");
    end->status = (short)(ended && strcmp(ended, "killed") == 0 ? RECORD_KILLED
                          : status > 0                          ? status
                                                                : 0);
    for (; end->use_count < RECORD_MOST_GPUS && (size_t)end->use_count < json_array_size(listed);
         end->use_count++) {
        const json_t *use = json_array_get(listed, end->use_count);
        double unsampled = amount_of(use, "unsampled_seconds"),
               peak = amount_of(use, "memory_peak_mib");
        double busy = amount_of(use, "busy_percent"), sms = amount_of(use, "sm_percent"),
               joules = amount_of(use, "energy_joules");
        double fitting = amount_of(use, "memory_mib") / (peak > 1 ? peak : 1);
        is_altered |= busy > 100 || sms > 100 || peak > INT_MAX || joules > FLT_MAX;
        end->uses[end->use_count] =
            (struct record_use){record_identity(text_of(use, "uuid"), end->use_count),
                                (float)busy,
                                (float)sms,
                                (float)joules,
                                (float)(unsampled > 0 ? unsampled : 0),
                                peak < INT_MAX ? (int)peak : -1,
                                count_of(use, "processes"),
                                (short)(fitting < 0          ? 0
                                        : fitting < SHRT_MAX ? fitting
                                                             : SHRT_MAX)};
    }
}

static void read_report(const json_t *report, const json_t *listed, struct reported *line)
{
    enum {
        ROOM = sizeof(struct record_end) +
               RECORD_MOST_GPUS * (sizeof(struct record_gpu) + sizeof(struct record_use))
    };
    static _Alignas(struct record_end) char room[ROOM];
    struct record_gpu *gpus = (struct record_gpu *)room;
    struct record *record = &line->plain;
    read_words(report, line);
    line->id = text_of(report, "id");
    line->launcher = text_of(report, "launcher");
    line->ensemble = text_of(report, "ensemble");
    line->task_runner = text_of(report, "task_runner");
    line->auto_reason = text_of(report, "auto_reason");
    line->visible = text_of(report, "visible");
    line->uuid = text_of(json_array_get(listed, 0), "uuid");
    *record = (struct record){
        .job = text_of(report, "job"),
        .launch = text_of(report, "launch"),
        .user = text_of(report, "user"),
        .account = text_of(report, "account"),
        .platform = {[PLATFORM_GPU] = text_of(json_array_get(listed, 0), "name"),
                     [PLATFORM_DRIVER] = text_of(report, "driver_version"),
                     [PLATFORM_CUDA] = text_of(report, "cuda_version"),
                     [PLATFORM_OURS] = text_of(report, "version")},
        .attempt = count_of(report, "attempt"),
        .program = text_of(report, "program"),
        .host = text_of(report, "host"),
        .affinity = text_of(report, json_object_get(report, "affinity") ? "affinity" : "cpus"),
        .config = text_of(report, "config"),
        .overrides = text_of(report, "overrides"),
        .gpus = gpus,
        .rank = number_of(report, "rank"),
        .local = number_of(report, "local_rank"),
        .local_size = number_of(report, "local_size"),
        .world_size = number_of(report, "world_size"),
        .pid = number_of(report, "pid"),
        .node_cpus = number_of(report, "node_cpus"),
        .time = time_of(text_of(report, "time")),
        .sequence = count_of(report, "sequence"),
        .node_gpus = count_of(report, "node_gpus"),
        .usable_gpus = count_of(report, "usable_gpus")};
    for (; record->gpu_count < RECORD_MOST_GPUS &&
           (size_t)record->gpu_count < json_array_size(listed);
         record->gpu_count++) {
        const json_t *gpu = json_array_get(listed, record->gpu_count);
        int index = number_of(gpu, "index");
        gpus[record->gpu_count] =
            (struct record_gpu){record_identity(text_of(gpu, "uuid"), index), index};
    }
    if (line->words[FIELD_EVENT] && strcmp(line->words[FIELD_EVENT], "end") == 0)
        read_end(report, record->time, (struct record_end *)(gpus + record->gpu_count));
    if (record->node_gpus < 0)
        record->node_gpus = count_visible(line->visible);
}

__attribute__((visibility("default"))) report_reader REPORT_READER;

enum reading_result REPORT_READER(const char *text, size_t *length, struct reported *line)
{
    static json_t *report; /* which the last line points into */
    json_set_alloc_funcs(allocate, release);
    json_decref(report);
    arena_used = 0;
    is_altered = false;
    json_error_t stop;
    report = json_loadb(text, *length, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &stop);
    *length = stop.position;
    const json_t *listed = json_object_get(report, "gpus");
    enum reading_result result = report ? REPORT_OTHER_JSON : REPORT_TORN;
    if (listed && json_object_get(report, "host") &&
        (json_object_get(report, "local_rank") || json_object_get(report, "warnings"))) {
        read_report(report, listed, line);
        result = is_altered || !line->plain.host || !json_is_array(listed) ? REPORT_ALTERED
                                                                           : REPORT_READ;
    }
    return result;
}
