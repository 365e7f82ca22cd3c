/* `run` cannot know whether the library will act in its command, and only the library knows the
 * final answer. So a detached process holds run's own report: it leaves when the library says that
 * it will report, and writes the line itself if the command ends first. */
#ifndef GPUAFFINITY_FALLBACK_REPORTER_H
#define GPUAFFINITY_FALLBACK_REPORTER_H

#include "core/decision.h"

/* False if there can be no such process; the caller then reports at once. */
bool fallback_reporter_start(struct decision *decision);

#endif
