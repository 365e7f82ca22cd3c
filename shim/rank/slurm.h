/* What Slurm's variables say only indirectly. Malformed ones give a warning. */
#ifndef GPUAFFINITY_SLURM_H
#define GPUAFFINITY_SLURM_H

#include "util/diagnostics.h"

enum slurm_step { SLURM_NO_STEP, SLURM_STEP, SLURM_STEP_UNREADABLE };

/* Whether srun started this process. A batch script and salloc's shell have SLURM_LOCALID too. */
enum slurm_step slurm_step(struct arena *arena, struct diagnostics *diagnostics);

/* The number of the step's tasks on this node, or -1. */
int slurm_local_size(struct arena *arena, struct diagnostics *diagnostics);

#endif
