/* `run` cannot know whether the library will act in its command, and only the library knows the
 * final answer. So this helper holds run's own report: it leaves when the library says that it will
 * report, and writes the line itself if the command ends first. */
#ifndef GPUAFFINITY_LATE_REPORTER_H
#define GPUAFFINITY_LATE_REPORTER_H

#include "util/procfs.h"

/* `turn` is from report_turn_offer, and `path` is NULL for standard error. */
void late_reporter_run(struct process_id rank, int turn, const char *path, const char *line);

#endif
