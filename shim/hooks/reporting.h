/* Writes the rank's report once the driver can confirm its GPU, and a further line whenever the
 * program uses a GPU that the last one did not name. A rank that never gets that far reports
 * when it exits. Devices are the started driver's numbers, or UNKNOWN. All of these keep errno,
 * and do nothing where no report is due. */
#ifndef GPUAFFINITY_REPORTING_H
#define GPUAFFINITY_REPORTING_H

#include "core/sampling.h"

/* The driver has started, or failed to, and the rank is on `device` unless it picks another. */
void reporting_at_driver(int device);

/* MPI starts, with a context on `device` current. It is taken to want one, unless it was seen not
 * to ask. */
void reporting_at_mpi(int device, bool wants_context);

/* The program has made, retained or entered a context on `device`. */
void reporting_at_use(int device);

/* The program has retained a device through the driver. Some runtimes do so with every device as
 * they start, which says nothing of where they will work. */
void reporting_at_retain(int device);
/* It makes another context current than the one that it has just retained. If it has opened all
 * devices, only its uses from here on count. */
void reporting_at_switch(void);

/* The program has asked for device 0, and gets `device`. */
void reporting_at_redirect(int device);

/* The process is exiting: has the line of `usage` written. Safe in a signal handler. */
enum sampling_result reporting_at_end(int status);

/* The driver, if a report is due and needs it. An observed process has none before its first use of
 * a GPU; `is_in_use` says that this has come. */
const struct driver *reporting_driver(bool is_in_use);

#endif
