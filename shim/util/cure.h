/* What mends a problem, as data, and the words that tell a user how to apply it. Warnings and
 * findings share it. */
#ifndef GPUAFFINITY_CURE_H
#define GPUAFFINITY_CURE_H

#include "string_list.h"

#define CURE_PICK_BY_RANK "have the program pick device \"local rank\" modulo the number of devices"

/* Any text may be NULL. */
struct cure {
    const char *settings; /* lines for a config file */
    const char *advice;   /* what to do where no setting helps, or instead of them */
    bool needs_both;      /* the advice goes with the settings */
    bool is_tunable;      /* whether it pays depends on the job, and `tune` can tell */
};

/* Where settings must go to win over those in force. */
struct cure_target {
    const char *program;   /* NULL for every program */
    const char *file;      /* the last that is read */
    const char *overrides; /* the flags and variables in force, separated by spaces; or NULL */
};

struct cure cure_copy(struct arena *arena, struct cure cure);

/* The lines to paste, with their section's header, so that no earlier section captures them. */
struct string_list cure_lines(struct arena *arena, const struct cure *cure,
                              const struct cure_target *target);

/* The flags and variables that would override those lines, as "A and B"; or NULL. */
const char *cure_obstacles(struct arena *arena, const struct cure *cure,
                           const struct cure_target *target);

/* The cure on one line, or NULL if there is none. With a NULL target it only names the settings. */
const char *cure_sentence(struct arena *arena, const struct cure *cure,
                          const struct cure_target *target);

#endif
