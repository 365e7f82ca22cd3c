/* The line that says what a rank got. docs/report.md lists the fields. */
#ifndef GPUAFFINITY_REPORT_H
#define GPUAFFINITY_REPORT_H

#include "placement/placement.h"
#include "util/text.h"

#include <time.h>

/* What had become of the context when the report was made. */
enum progress { CONTEXT_NOT_YET, CONTEXT_NOT_ASKED_FOR, CONTEXT_CAME_FIRST, CONTEXT_MISSED_MPI };

enum report_event {
    EVENT_START,
    EVENT_MOVED, /* an earlier line named other GPUs */
    EVENT_REDIRECTED,
    EVENT_END
};

/* Why `max-per-gpu = auto` has gone no higher. */
enum limit_reason {
    LIMIT_RISING,
    LIMIT_NO_GAIN,
    LIMIT_BUSY,
    LIMIT_CPUS,
    LIMIT_MOST,
    LIMIT_UNMEASURED,
    LIMIT_REASON_COUNT
};
const char *report_limit_reason(enum limit_reason reason);

struct found_limit {
    int runs; /* 0 without auto */
    enum limit_reason reason;
};

struct report {
    const struct node *node;
    const struct placement *placement;
    const struct diagnostics *diagnostics;
    int pid;               /* UNKNOWN in a plan */
    const char *id;        /* the same in all lines of the process; NULL in a plan */
    int sequence;          /* how many lines it has had before */
    const char *visible;   /* CUDA_VISIBLE_DEVICES as the program finds it */
    struct gpu_group gpus; /* the placement's, or what the driver says instead */
    enum progress progress;
    enum report_event event;
    bool is_observed, is_redirected;
    bool never_called_cuda; /* and is exiting */
    bool can_fold;          /* it has picked, and a mask could fold the numbers */
    struct number_set affinity;
    int waited_ms;            /* or UNKNOWN */
    struct found_limit found; /* on its GPU, when it got its place */
    int wanted_mib;           /* after an allocation that failed for good, or 0 */
};

/* All that is known before the rank runs. It inherits `list`, and its launcher gives it `cpus`. */
struct report report_of_choice(const struct node *node, const struct placement *placement,
                               const char *list, struct number_set cpus,
                               const struct diagnostics *diagnostics);

/* Adds one line. */
void report_json(struct text *text, const struct report *report);

/* The object without its time, and left open for more members. */
void report_json_start(struct text *text, const struct report *report);

const char *report_time(struct arena *arena, time_t time);

/* The members whose values are keywords. NULL stands for null. */
struct report_words {
    const char *enable, *policy, *method, *context, *mps;
};
struct report_words report_words(const struct report *report);

/* How many of the job's GPUs `devices` has left. */
int report_usable_gpus(const struct report *report);

/* The members that describe a GPU in JSON, without the braces. */
void report_json_gpu(struct text *text, const struct gpu *gpu);

/* Writes the user's line and the site's, each in one call. If the user's file fails, the line goes
 * to standard error, with a warning. The site's is then dropped. */
void report_write(struct arena *arena, const struct report *report,
                  struct diagnostics *diagnostics);

/* What is to be written where. A line is NULL if none is due, and a path for standard error. */
struct report_lines {
    const char *line, *path, *site_line, *site_path;
};
struct report_lines report_lines(struct arena *arena, const struct report *report);
/* The same with no lines, for one who makes them later. */
struct report_lines report_paths(struct arena *arena, const struct report *report);

/* The user's file, with a * for what differs among the ranks; or NULL. */
const char *report_path_of_all(struct arena *arena, const struct report *report);

/* `cited` names the setting in the warning that a failure gives. */
bool report_append(struct arena *arena, const char *path, const char *cited, const char *line,
                   struct diagnostics *diagnostics);

/* How messages start: "gpuaffinity: HOST rank N". */
const char *report_speaker(struct arena *arena, const char *host, const struct rank *rank);

#endif
