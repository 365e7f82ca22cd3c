/* What the sampler knows of a rank, and the last line of the rank's report. docs/usage.md lists the
 * fields. */
#ifndef GPUAFFINITY_END_LINE_H
#define GPUAFFINITY_END_LINE_H

#include "core/sampling.h"
#include "usage_tally.h"

struct sampled_gpu {
    const char *uuid, *label;
    struct gpu_meter *meter;
    struct usage_tally tally;
    enum sampled_use use; /* by the rank's last message */
    bool has_had_child;   /* of the rank */
    bool came_at_end;     /* as when the first sampler was killed, so a reading would say nothing */
};

struct sampled_rank {
    int pid;
    struct sampling_header header;
    const char *texts[SAMPLING_TEXT_COUNT]; /* as the rank sent them; NULL for an empty one */
    struct sampled_gpu *gpus;
    int gpu_count;
    double cpu_seconds;
    int exit_status;       /* or UNKNOWN */
    bool has_gap;          /* an earlier sampler knew it */
    const char *command;   /* of an ensemble's run, or NULL */
    const char *last_line; /* in JSON, once it has been written */
    long long written_ms;  /* when it got a line ahead of its end, or 0 */
};

/* The first two are JSON. Command lines can hold secrets, so a site gets none. */
enum end_form { END_FOR_USER, END_FOR_SITE, END_AS_TEXT };

/* `ended` is "exit", "killed", or NULL if that is not known. */
const char *end_line(struct arena *arena, const struct sampled_rank *rank, const char *ended,
                     long long now_ms, enum end_form form);

#endif
