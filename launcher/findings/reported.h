/* What a line of a report says, before any of it is interpreted. `summary` reads lines through a
 * module that is built and loaded apart, so that the command needs glibc alone. */
#ifndef GPUAFFINITY_REPORTED_H
#define GPUAFFINITY_REPORTED_H

#include "record.h"

#include <stdbool.h>

#define REPORT_MODULE "libgpuaffinity-json.so"

/* Renamed whenever a struct here or in record.h changes, so that a stale module is refused. */
#define REPORT_READER gpuaffinity_read_report_9

/* The members whose words are facts. */
enum reported_field {
    FIELD_EVENT,
    FIELD_ENABLE,
    FIELD_METHOD,
    FIELD_POLICY,
    FIELD_CONTEXT,
    FIELD_MPS,
    FIELD_COUNT
};

enum { REPORTED_MOST_WORDS = 64 };

/* Any text may be NULL. */
struct reported {
    struct record plain; /* the members that a record takes as they are; it has no facts */
    const char *words[FIELD_COUNT];
    const char *id, *launcher, *ensemble, *task_runner, *visible;
    const char *auto_reason;
    const char *uuid; /* of the first GPU */
    bool missed_context, can_fold;
    int code_count, setting_count;
    const char *codes[REPORTED_MOST_WORDS];
    struct reported_setting {
        const char *key, *word;
    } settings[REPORTED_MOST_WORDS];
};

enum reading_result { REPORT_READ, REPORT_OTHER_JSON, REPORT_TORN, REPORT_ALTERED };

/* Reads the object that `text` starts with, and leaves in `length` how much of the text it took.
 * All that `line` points to is valid until the next call. */
typedef enum reading_result report_reader(const char *text, size_t *length, struct reported *line);

#endif
