/* Writes the rank's report, once the driver can confirm which GPU it has. */
#ifndef GPUAFFINITY_REPORTING_H
#define GPUAFFINITY_REPORTING_H

#include "core/report.h"

/* Writes the report, unless that is done or not this process's to do. `ordinal` is the started
 * driver's device that the rank is on, which the driver is asked to confirm, or UNKNOWN. A rank
 * that never gets this far reports when it exits. Keeps errno. */
void reporting_write(int ordinal, enum progress progress);

#endif
