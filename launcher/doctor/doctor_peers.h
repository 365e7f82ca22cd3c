/* Under a launcher, a node's ranks of `gpuaffinity doctor` tell its first what they found, and that
 * one answers for all. */
#ifndef GPUAFFINITY_DOCTOR_PEERS_H
#define GPUAFFINITY_DOCTOR_PEERS_H

#include "doctor_say.h"
#include "findings/record.h"

/* The records of the node's ranks, with `own` first. It adds the others' problems to the doctor's
 * text. Empty if another rank has taken this one's word, and answers. */
struct records doctor_gather(struct doctor *doctor, const struct record *own);

#endif
