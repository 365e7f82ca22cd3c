/* The rank's one report. */
#ifndef GPUAFFINITY_ANNOUNCE_H
#define GPUAFFINITY_ANNOUNCE_H

#include "core/report.h"

/* Writes the report, unless that is done or not this process's to do. `ordinal` is the started
 * driver's device that the rank is on, which the driver is asked to confirm, or UNKNOWN. A rank
 * that never gets this far reports when it exits. Keeps errno. */
void announce(int ordinal, enum progress progress);

#endif
