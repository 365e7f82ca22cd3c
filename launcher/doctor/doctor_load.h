/* The checks of `gpuaffinity doctor` that answer "my job is slow": how this node's ranks load
 * its GPUs and cores. Under a launcher, the node's other ranks send what they got to its first,
 * which answers for all. */
#ifndef GPUAFFINITY_DOCTOR_LOAD_H
#define GPUAFFINITY_DOCTOR_LOAD_H

#include "doctor_findings.h"

/* Call it once the node is surveyed. False if another rank has taken this one's word,
 * and answers. */
bool doctor_check_load(struct doctor *doctor);

#endif
