/* The one place that decides whether the job goes on. */
#ifndef GPUAFFINITY_VERDICT_H
#define GPUAFFINITY_VERDICT_H

#include "rank.h"
#include "settings.h"

/* Prints the warnings that are new and are this rank's to print. Stops the job if the notes hold an
 * error, or any warning under `strict`. */
void verdict_deliver(struct notes *notes, const struct settings *settings, const char *host,
                     const struct rank *rank);

#endif
