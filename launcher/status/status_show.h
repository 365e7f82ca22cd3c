/* A snapshot and its findings, for people or as one line of JSON. */
#ifndef GPUAFFINITY_STATUS_SHOW_H
#define GPUAFFINITY_STATUS_SHOW_H

#include "findings/finding.h"
#include "snapshot.h"
#include "util/text.h"

/* If the processes would take more than `most_lines`, and that is not 0, each GPU gets two lines.
 */
void status_show_text(struct text *text, const struct snapshot *snapshot,
                      const struct findings *findings, int most_lines);
void status_show_json(struct text *text, const struct snapshot *snapshot,
                      const struct findings *findings);

#endif
