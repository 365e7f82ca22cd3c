/* `usage = yes`: asks the launch's sampler, `gpuaffinity helper usage`, to measure a rank's GPUs
 * and to make its last line. The first rank to ask starts it. Whatever goes wrong is one warning.
 */
#ifndef GPUAFFINITY_SAMPLING_H
#define GPUAFFINITY_SAMPLING_H

#include "decision_data.h"

enum { SAMPLING_LONGEST_MESSAGE = 65536 };

enum sampling_verb {
    SAMPLING_UPDATE,
    SAMPLING_STAND_IN, /* from `run`, for a program in which the library may never act */
    SAMPLING_LAST,     /* the rank is exiting */
    SAMPLING_END,
    /* For the verdict on all that one `run` starts. */
    SAMPLING_RUNNER,     /* from that `run`, with its standard error, and with no GPUs */
    SAMPLING_TASK_START, /* from each program below it; its command line follows the header */
    SAMPLING_TASK_END,
};

/* Except in the ends and SAMPLING_TASK_START, these texts follow the header, each with its NUL.
 * After them come three for each GPU: its UUID, its label, and an enum sampled_use as one letter.
 */
enum sampling_text {
    SAMPLING_JSON,      /* from report_json_start */
    SAMPLING_SPEAKER,   /* the start of its line of text */
    SAMPLING_PATH,      /* or nothing, for standard error */
    SAMPLING_ALL_PATHS, /* a shell's pattern for those of all ranks */
    SAMPLING_SITE_PATH, /* or nothing */
    SAMPLING_TEXT_COUNT
};

/* What the rank knows of a GPU. Where it knows less, the readings decide. */
enum sampled_use {
    USE_NONE,        /* it has only visited it, or never called CUDA */
    USE_GIVEN = 'a', /* the rank was given it */
    USE_READY,       /* and has a context of ours there, in which no hook would see it work */
    USE_SEEN
};

struct sampling_header {
    enum sampling_verb verb;
    unsigned long long run;  /* decision_run_key, by which a program replaces its stand-in */
    unsigned long long self; /* the same key for the programs behind this process */
    int format;              /* of the user's report */
    bool is_observed, wants_verdict;
    bool is_first_rank;
    bool is_in_ensemble, is_separate_run;
    bool asks_for_lines;        /* with `report`, and not just with `usage` */
    bool is_repeat;             /* the process has asked before */
    int world_size, local_size; /* or UNKNOWN */
    int exit_status;            /* in the ends */
    long long start_ms;
};

/* Tells the sampler what the rank's last line would be now. It waits for no answer, and loads no
 * library. */
void sampling_ask(struct arena *arena, const struct decision *decision, const struct report *report,
                  struct gpu_group used, enum sampling_verb verb, bool is_repeat,
                  struct diagnostics *diagnostics);

/* Sends a message to the sampler of this name, which it starts if there is none. */
bool sampling_deliver(struct arena *arena, const char *command, const char *name,
                      struct text message, struct number_set descriptors);

/* Given that `usage` is on. */
bool sampling_wants_verdict(const struct settings *settings);

/* The answer to SAMPLING_END is one of these, as a byte, and then the text for standard error. */
enum sampling_result { SAMPLED_WHOLE, SAMPLED_IN_PART, SAMPLER_IS_SILENT };

/* Has the sampler of this name write the line. It is safe in a signal handler, and keeps errno. */
enum sampling_result sampling_end(const char *name, enum sampling_verb verb, int exit_status);
const char *sampling_name(struct arena *arena, const struct decision *decision);

/* The warning that the sampler did `what`. */
void sampling_warn(const char *what, struct diagnostics *diagnostics);

#endif
