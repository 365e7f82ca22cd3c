/* Gets a process the claim that it does not simply make at once: one that an ancestor holds for it,
 * or a place from its queue. Under `max-per-gpu` or `gpu-memory` it waits for that. While it waits,
 * SIGINT, SIGTERM and SIGHUP end the process, unless they are ignored. */
#ifndef GPUAFFINITY_ADMISSION_H
#define GPUAFFINITY_ADMISSION_H

#include "decision_data.h"

/* The claim's identity is NULL where the placement is to claim as usual. Sets decision->waited_ms.
 * Fails through the decision's diagnostics. */
struct held_claim admission_get_claim(struct decision *decision);

/* Once the placement is applied: has a helper hold the claims. */
void admission_hand_over(struct decision *decision);

/* For a task runner that now makes a context itself: keeps its place from later tasks, or gets one
 * on the same GPUs again if a task has taken it over. */
void admission_close_pool(struct decision *decision);

/* Whether it has a place under `gpu-memory = auto`. */
bool admission_sizes_memory(const struct decision *decision);

/* For such a run, on any thread: returns when an allocation that has failed is to be tried again.
 * False if that try is the last. */
bool admission_await_memory(const struct decision *decision, long long bytes, bool is_repeat,
                            int *wanted_mib);

#endif
