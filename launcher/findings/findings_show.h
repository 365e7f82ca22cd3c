/* How every command prints a finding and its cure. */
#ifndef GPUAFFINITY_FINDINGS_SHOW_H
#define GPUAFFINITY_FINDINGS_SHOW_H

#include "finding.h"
#include "util/text.h"

/* Where the cure goes for the user whose rank showed it. */
struct cure_target found_target(struct arena *arena, const struct found *found);

/* Adds an empty line, the code with `detail` after it, the meaning, the cure, and the line of
 * `tune` where that can try the cure. */
void found_show(struct text *text, const struct found *found, const char *detail);
void findings_show(struct text *text, const struct findings *findings);

/* Adds the words that lead up to a cure's lines, and the lines, unbroken so that they can be
 * copied. */
void cure_show_lead(struct text *text, const char *title, const struct cure *cure,
                    const struct cure_target *target);
void cure_show_lines(struct text *text, const struct cure *cure, const struct cure_target *target);

/* Adds the JSON member "cure": lines for a config file, a command, or a sentence behind a #. */
void cure_show_json(struct text *text, const struct cure *cure);

#endif
