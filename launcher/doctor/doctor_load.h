/* The checks of `gpuaffinity doctor` that answer "my job is slow": how this node's ranks load its
 * GPUs and cores. The rules are those of `plan` and `summary`, and a few that need the live node.
 */
#ifndef GPUAFFINITY_DOCTOR_LOAD_H
#define GPUAFFINITY_DOCTOR_LOAD_H

#include "doctor_say.h"
#include "findings/record.h"

/* Once the node is surveyed: what this rank would get. Sets is_masked, and says what stands in
 * the way. */
struct record doctor_choose_for_rank(struct doctor *doctor);

/* Adds the findings on the node's ranks, which end the answer. */
void doctor_judge_load(struct doctor *doctor, struct records ranks);

#endif
