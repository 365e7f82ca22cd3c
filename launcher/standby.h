/* `run` cannot know whether the library will act in its command, and only the library knows the
 * final answer. So a detached process holds run's own report: it leaves when the library says that
 * it will report, and writes the line itself if the command ends first. */
#ifndef GPUAFFINITY_STANDBY_H
#define GPUAFFINITY_STANDBY_H

#include "core/decision.h"

/* False if there can be no such process; the caller then reports at once. */
bool standby_start(struct decision *decision);

/* Writes the decision's report now. */
void standby_report(struct decision *decision, const struct report *report);

#endif
