/* Finds out from a script's text whether it sets CUDA_VISIBLE_DEVICES itself. The variable alone
 * cannot tell: a script may set it later, or to the very value that we gave it. The scripts that a
 * shell script sources or runs count too. Nothing is run, and a file that cannot be read counts as
 * setting nothing. */
#ifndef GPUAFFINITY_SCRIPT_SCAN_H
#define GPUAFFINITY_SCRIPT_SCAN_H

#include "util/arena.h"

#include <stdbool.h>

struct script_habits {
    bool assigns;
    bool derives_list; /* it reads the variable before it assigns, so it needs the whole list */
    bool starts_mps;   /* a daemon that it starts serves only the GPUs that it sees */
};

/* Adds what this text does, in any of the usual languages, to `habits`. */
void script_scan_text(struct arena *arena, const char *text, struct script_habits *habits);

/* The same for the script that `argv` has an interpreter run, if it does. */
void script_scan_interpreted(struct arena *arena, const char *const *argv,
                             struct script_habits *habits);

/* The same for all of a command: its words, as in `env NAME=value`, and every script that they
 * name. */
void script_scan_command(struct arena *arena, const char *const *argv,
                         struct script_habits *habits);

/* Whether the command of an ancestor assigns, from our parent up to `pid`. */
bool script_scan_ancestors(struct arena *arena, int pid);

#endif
