/* Holds each launch in a snapshot to the common rules, and looks for stray contexts. */
#ifndef GPUAFFINITY_STATUS_FINDINGS_H
#define GPUAFFINITY_STATUS_FINDINGS_H

#include "findings/finding.h"
#include "snapshot.h"

struct findings status_judge(struct arena *arena, const struct snapshot *snapshot);

#endif
