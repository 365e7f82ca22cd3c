/* What the library would guess from a command's scripts, for `plan` and `doctor`. */
#ifndef GPUAFFINITY_SCRIPT_GUESS_H
#define GPUAFFINITY_SCRIPT_GUESS_H

#include "config/process_names.h"
#include "config/settings.h"

/* Adds the note that a report would have, if any. */
void script_guess_note(struct arena *arena, const struct process_names *names,
                       const struct settings *settings, struct diagnostics *diagnostics);

#endif
