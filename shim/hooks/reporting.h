/* Writes the rank's report once the driver can confirm its GPU, and a further line whenever the
 * program uses a GPU that the last one did not name, or turns out to have only visited one that it
 * did. A rank that never gets that far reports when it exits. Devices are the started driver's
 * numbers, or UNKNOWN. All of these keep errno, and do nothing where no report is due. */
#ifndef GPUAFFINITY_REPORTING_H
#define GPUAFFINITY_REPORTING_H

#include "core/sampling.h"

/* The driver has started, or failed to, and the rank is on `device` unless it picks another. */
void reporting_at_driver(int device);

/* MPI starts, with a context on `device` current. It is taken to want one, unless it was seen not
 * to ask. */
void reporting_at_mpi(int device, bool wants_context);

/* The program makes a context on `device` current, or creates one. */
void reporting_at_request(int device);

/* It takes up the context that is current on `device` already, as a runtime does to work there. */
void reporting_at_use(int device);

/* A warning has come, which the last line of `usage` is to tell. */
void reporting_at_warning(void);

/* It has reset a device. */
void reporting_at_reset(void);

/* The program has asked for device 0, and gets `device`. */
void reporting_at_redirect(int device);

/* The process is exiting: has the line of `usage` written. Safe in a signal handler. */
enum sampling_result reporting_at_end(int status);

/* The driver, if a report is due and needs it. An observed process has none before its first use of
 * a GPU; `is_in_use` says that this has come. */
const struct driver *reporting_driver(bool is_in_use);

#endif
