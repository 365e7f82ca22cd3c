/* Reads one JSON report with Jansson, as launcher/findings/record.h asks. */
#include "findings/record.h"

#include <float.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A line's values all die together, so handing them out in a row saves a quarter of the time. */
static _Alignas(max_align_t) char pool[256 * 1024];
static size_t pool_used;

static void *allocate(size_t size)
{
    size_t rounded = (size / _Alignof(max_align_t) + 1) * _Alignof(max_align_t);
    if (rounded > sizeof pool - pool_used)
        return malloc(size);
    pool_used += rounded;
    return pool + pool_used - rounded;
}

static void release(void *memory)
{
    if ((size_t)memory - (size_t)pool >= sizeof pool)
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

static unsigned facts_of(const json_t *report, const struct record_services *services)
{
    static const char *const members[FIELD_CODE] = {"event",  "enable",  "method",
                                                    "policy", "context", "mps"};
    json_t *codes = json_object_get(report, "codes"),
           *warnings = json_object_get(report, "warnings"),
           *ready = json_object_get(report, "context_ready"),
           *settings = json_object_get(report, "settings");
    is_altered |= (ready && !json_is_boolean(ready) && !json_is_null(ready)) ||
                  (codes && !json_is_array(codes));
    unsigned facts = json_is_false(ready) ? FACT_NO_CONTEXT : 0;
    for (enum record_field field = 0; field < FIELD_CODE; field++)
        facts |= services->fact(field, text_of(report, members[field]));
    for (size_t i = 0; i < json_array_size(codes); i++)
        facts |= services->fact(FIELD_CODE, json_string_value(json_array_get(codes, i)));
    for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at))
        facts |= services->setting_fact(json_object_iter_key(at),
                                        json_string_value(json_object_iter_value(at)));
    /* The first reports had no codes. */
    for (size_t i = 0; !codes && i < json_array_size(warnings); i++) {
        const char *warning = json_string_value(json_array_get(warnings, i));
        facts |= !warning                                    ? 0
                 : strstr(warning, ", far from ")            ? FACT_FAR
                 : strstr(warning, "picked this GPU itself") ? FACT_MOVED
                                                             : 0;
    }
    return facts;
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
    double ms = amount_of(report, "time_ms"), seconds = amount_of(report, "seconds");
    is_altered |= seconds < 0 || seconds > INT_MAX ||
                  (listed && !json_is_array(listed) && !json_is_null(listed));
    *end = (struct record_end){.time = time + (ms > 0 && ms < 1000 ? ms / 1000 : 0),
                               .seconds = (float)seconds};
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

static void read_report(const json_t *report, const json_t *listed,
                        const struct record_services *services, struct record *record)
{
    enum {
        ROOM = sizeof(struct record_end) +
               RECORD_MOST_GPUS * (sizeof(struct record_gpu) + sizeof(struct record_use))
    };
    static _Alignas(struct record_end) char room[ROOM];
    struct record_gpu *gpus = (struct record_gpu *)room;
    const char *(*intern)(const char *) = services->intern, *visible = text_of(report, "visible");
    *record = (struct record){
        .job = intern(text_of(report, "job")),
        .launch = intern(text_of(report, "launch")),
        .user = intern(text_of(report, "user")),
        .account = intern(text_of(report, "account")),
        .platform = {[PLATFORM_GPU] = intern(text_of(json_array_get(listed, 0), "name")),
                     [PLATFORM_DRIVER] = intern(text_of(report, "driver_version")),
                     [PLATFORM_CUDA] = intern(text_of(report, "cuda_version")),
                     [PLATFORM_OURS] = intern(text_of(report, "version"))},
        .attempt = count_of(report, "attempt"),
        .program = intern(text_of(report, "program")),
        .host = intern(text_of(report, "host")),
        .affinity =
            intern(text_of(report, json_object_get(report, "affinity") ? "affinity" : "cpus")),
        .config = intern(text_of(report, "config")),
        .overrides = intern(text_of(report, "overrides")),
        .gpus = gpus,
        .rank = number_of(report, "rank"),
        .local = number_of(report, "local_rank"),
        .local_size = number_of(report, "local_size"),
        .world_size = number_of(report, "world_size"),
        .pid = number_of(report, "pid"),
        .node_cpus = number_of(report, "node_cpus"),
        .time = time_of(text_of(report, "time")),
        .facts = facts_of(report, services),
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
    if (record->facts & FACT_ENDED)
        read_end(report, record->time, (struct record_end *)(gpus + record->gpu_count));
    /* With no scheduler, the launch's id stands in for the job's. */
    const char *launcher = text_of(report, "launcher");
    if (record->job &&
        (record->job != record->launch ||
         (launcher && (strcmp(launcher, "slurm") == 0 || strcmp(launcher, "flux") == 0))))
        record->facts |= FACT_SCHEDULED;
    if (record->attempt < 1)
        record->attempt = 1;
    if (record->node_gpus < 0)
        record->node_gpus = count_visible(visible);
    /* In reports with no `launch`, a mask shows the ranks of a launcher that we do not know. */
    if (!record->launch && record->rank < 0 && record->local < 0 &&
        (record->usable_gpus >= 0 || !(record->facts & FACT_MASK)))
        record->facts |= FACT_ALONE;
    /* The runs of an ensemble are one job, also where each had a launcher to itself. */
    const char *ensemble = intern(text_of(report, "ensemble"));
    if (ensemble) {
        record->job = ensemble;
        record->launch = NULL;
        record->rank = record->local = record->local_size = record->world_size = -1;
        record->facts |= FACT_ALONE;
    }
    services->complete(record, visible, text_of(json_array_get(listed, 0), "uuid"));
}

__attribute__((visibility("default"))) record_reader RECORD_READER;

enum record_result RECORD_READER(const char *text, size_t *length,
                                 const struct record_services *services, struct record *record)
{
    json_set_alloc_funcs(allocate, release);
    pool_used = 0;
    is_altered = false;
    json_error_t stop;
    json_t *report = json_loadb(text, *length, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &stop);
    *length = stop.position;
    const json_t *listed = json_object_get(report, "gpus");
    enum record_result result = report ? RECORD_OTHER_JSON : RECORD_TORN;
    if (listed && json_object_get(report, "host") &&
        (json_object_get(report, "local_rank") || json_object_get(report, "warnings"))) {
        read_report(report, listed, services, record);
        result =
            is_altered || !record->host || !json_is_array(listed) ? RECORD_ALTERED : RECORD_READ;
    }
    json_decref(report);
    return result;
}
