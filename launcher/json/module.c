/* Reads one line of a JSON report with Jansson, as launcher/findings/record.h asks. */
#include "findings/record.h"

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

static const char *text_of(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static int number_of(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_integer(value) && json_integer_value(value) >= 0 &&
                   json_integer_value(value) < INT_MAX
               ? (int)json_integer_value(value)
               : -1;
}

static bool is(const char *text, const char *word)
{
    return text && strcmp(text, word) == 0;
}

static unsigned facts_of(const json_t *report)
{
    const char *method = text_of(report, "method"), *policy = text_of(report, "policy"),
               *mps = text_of(report, "mps");
    bool is_later = is(text_of(report, "event"), "moved");
    unsigned facts =
        (is_later ? FACT_LATER_LINE : 0) | (is_later && method ? FACT_MOVED : 0) |
        (is(text_of(report, "enable"), "observe") ? FACT_OBSERVED : 0) |
        (is(method, "mask") ? FACT_MASK : 0) | (is(method, "select") ? FACT_SELECT : 0) |
        (is(policy, "map") ? FACT_MAP : 0) | (is(policy, "block") ? FACT_BLOCK : 0) |
        (is(text_of(report, "context"), "lazy") ? FACT_LAZY : 0) |
        (json_is_false(json_object_get(report, "context_ready")) ? FACT_NO_CONTEXT : 0) |
        (!mps             ? 0
         : is(mps, "off") ? FACT_MPS_OFF
                          : FACT_MPS_ON);
    const json_t *codes = json_object_get(report, "codes"),
                 *warnings = json_object_get(report, "warnings");
    for (size_t i = 0; i < json_array_size(codes); i++) {
        const char *code = json_string_value(json_array_get(codes, i));
        facts |= is(code, "far")             ? FACT_FAR
                 : is(code, "moved")         ? FACT_MOVED
                 : is(code, "mps-failed")    ? FACT_MPS_FAILED
                 : is(code, "list-too-late") ? FACT_LIST_TOO_LATE
                                             : 0;
    }
    for (size_t i = 0; !codes && i < json_array_size(warnings);
         i++) { /* the first reports had no codes */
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
    enum { YEAR_2000 = 946684800 };
    struct tm parts = {0};
    long long seconds =
        text && strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) - YEAR_2000 : 0;
    return seconds > 0 && seconds < INT_MAX ? (int)seconds : 0;
}

static struct record_gpu gpu_of(const json_t *gpu)
{
    struct record_gpu result = {2166136261U, number_of(gpu, "index")};
    const char *uuid = text_of(gpu, "uuid");
    if (!uuid)
        result.identity = result.index;
    for (; uuid && *uuid; uuid++)
        result.identity = (result.identity ^ (unsigned char)*uuid) * 16777619U;
    return result;
}

/* The first reports did not count the node's GPUs, but a rank sees no more than there are. */
static int count_visible(const char *list)
{
    int count = list && *list && *list != '-';
    for (; count && *list; list++)
        count += list[0] == ',' && list[1];
    return count;
}

__attribute__((visibility("default"))) record_reader RECORD_READER;

enum record_result RECORD_READER(const char *text, size_t length,
                                 const char *(*intern)(const char *text), struct record *record)
{
    static struct record_gpu gpus[RECORD_MOST_GPUS];
    json_set_alloc_funcs(allocate, release);
    pool_used = 0;
    json_t *report = json_loadb(text, length, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL);
    const json_t *listed = json_object_get(report, "gpus");
    enum record_result result =
        !report ? RECORD_TORN
        : text_of(report, "host") && json_is_array(listed) && json_object_get(report, "local_rank")
            ? RECORD_READ
            : RECORD_OTHER_JSON;
    if (result == RECORD_READ) {
        *record = (struct record){
            intern(text_of(report, "job")),
            intern(text_of(report, "user")),
            intern(text_of(report, "program")),
            intern(text_of(report, "host")),
            intern(text_of(report, json_object_get(report, "affinity") ? "affinity" : "cpus")),
            gpus,
            number_of(report, "rank"),
            number_of(report, "local_rank"),
            number_of(report, "local_size"),
            number_of(report, "world_size"),
            number_of(report, "pid"),
            number_of(report, "node_gpus"),
            number_of(report, "node_cpus"),
            time_of(text_of(report, "time")),
            .facts = facts_of(report)};
        for (; record->gpu_count < RECORD_MOST_GPUS &&
               (size_t)record->gpu_count < json_array_size(listed);
             record->gpu_count++)
            gpus[record->gpu_count] = gpu_of(json_array_get(listed, record->gpu_count));
        if (record->node_gpus < 0)
            record->node_gpus = count_visible(text_of(report, "visible"));
    }
    json_decref(report);
    return result;
}
