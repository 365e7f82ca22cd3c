/* The one place that decides whether the job goes on. */
#ifndef GPUAFFINITY_VERDICT_H
#define GPUAFFINITY_VERDICT_H

#include "node.h"

/* Prints the warnings that are new and are this rank's to print. Stops the job if the notes hold an
 * error, or any warning under `strict`. */
void verdict_deliver(struct notes *notes, const struct node *node, const struct rank *rank);

#endif
