/* Feeds auto_limit.h and auto_memory.h with what the queue sees, and acts on what they say. */
#ifndef GPUAFFINITY_QUEUE_SIZING_H
#define GPUAFFINITY_QUEUE_SIZING_H

#include "callers.h"

/* After each observation: notes what runs use, and gives the GPUs their limits and promises. */
void sizing_update(const struct callers *callers, struct observation *observation);

long long sizing_next_reading_ms(const struct observation *observation);

/* Answers the allocations that need wait no longer. */
void sizing_judge_allocations(const struct callers *callers, struct observation *observation);

#endif
