/* Gets a process the claim that it does not simply make at once: one that `run` or its pool's
 * parent holds for it, or a separate run's place. Under `max-per-gpu` or `gpu-memory` it waits for
 * that. While it waits, SIGINT, SIGTERM and SIGHUP end the process, unless they are ignored. */
#ifndef GPUAFFINITY_ADMISSION_H
#define GPUAFFINITY_ADMISSION_H

#include "decision_data.h"

/* The claim's identity is NULL where the placement is to claim as usual. Sets decision->waited_ms.
 */
struct held_claim admission_get_claim(struct decision *decision);

/* What a GPU must have for such a run, as in "fewer than 2 processes (--max-per-gpu)". */
const char *admission_need(struct arena *arena, const struct settings *settings);

#endif
