/* The one way from what a report says to a rank's record: for a line that was read, a rank that is
 * only planned, and one that is running. Pure. */
#ifndef GPUAFFINITY_RECORD_OF_H
#define GPUAFFINITY_RECORD_OF_H

#include "core/report.h"
#include "reported.h"

/* The record points where `line` does. */
struct record record_of(const struct reported *line);

/* That of the line which would be written for `report`. `node_cpus` may be UNKNOWN. */
struct record record_of_report(struct arena *arena, const struct report *report, int node_cpus);

#endif
