/* Why a caller waits, in words that follow "waiting for". */
#ifndef GPUAFFINITY_QUEUE_REASON_H
#define GPUAFFINITY_QUEUE_REASON_H

#include "callers.h"

/* Fills in the reason and the cause of a waiter's answer. */
void reason_update(struct queue_caller *waiter);

#endif
