/* Guesses from a script's text whether it sets CUDA_VISIBLE_DEVICES. That is the last resort, for
 * two cases that nothing else tells apart, and gets no new pattern. Nothing is run, and a file that
 * cannot be read sets nothing. */
#ifndef GPUAFFINITY_SCRIPT_SCAN_H
#define GPUAFFINITY_SCRIPT_SCAN_H

#include "util/diagnostics.h"

struct script_habits {
    bool assigns;
    bool derives_list; /* it reads the variable before it assigns, so it needs the whole list */
    bool starts_mps;   /* a daemon that it starts serves only the GPUs that it sees */
};

/* The first case: MPI asks for a context, and the interpreter's main script may yet set the list.
 */
void script_scan_interpreted(struct arena *arena, const char *const *argv,
                             struct script_habits *habits);

/* The second: a wrapper may set the list to the very value that we gave it, or pick from the job's.
 * This reads a command's words, as in `env NAME=value`, the scripts that they name, and those that
 * a shell script calls. */
void script_scan_command(struct arena *arena, const char *const *argv,
                         struct script_habits *habits);
/* Whether the command of an ancestor assigns, from our parent up to `pid`. */
bool script_scan_ancestors(struct arena *arena, int pid);

/* The notes that say so, with the script's name. */
void script_note_main(struct arena *arena, const char *script, struct diagnostics *diagnostics);
void script_note_wrapper(struct arena *arena, const char *wrapper, struct diagnostics *diagnostics);

#endif
