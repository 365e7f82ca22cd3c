/* Gets a process the claim that it does not simply make at once: one that `run` or its pool's
 * parent holds for it, or a place under `max-per-gpu`, for which it waits. While it waits, SIGINT,
 * SIGTERM and SIGHUP end the process, unless they are ignored. */
#ifndef GPUAFFINITY_ADMISSION_H
#define GPUAFFINITY_ADMISSION_H

#include "decision_data.h"

/* The claim's identity is NULL where the placement is to claim as usual. Sets decision->waited_ms.
 */
struct held_claim admission_get_claim(struct decision *decision);

#endif
