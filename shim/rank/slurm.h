/* What Slurm's variables say only indirectly. Malformed ones give a warning. */
#ifndef GPUAFFINITY_SLURM_H
#define GPUAFFINITY_SLURM_H

#include "util/diagnostics.h"

enum slurm_step { SLURM_NO_STEP, SLURM_STEP, SLURM_STEP_UNREADABLE };

/* Whether srun started this process. A batch script and salloc's shell have SLURM_LOCALID too. */
enum slurm_step slurm_step(struct arena *arena, struct diagnostics *diagnostics);

enum slurm_binding {
    SLURM_UNBOUND,      /* all of the step's tasks on a node get the same GPUs */
    SLURM_BOUND_APART,  /* no other task has this task's list */
    SLURM_BOUND_SHARED, /* some other task has */
    SLURM_BOUND, /* each task has its own list, and the variables do not say which are alike */
};

/* What --gpu-bind, --tres-bind or --gpus-per-task did to a task whose list has `gpu_count` GPUs. */
enum slurm_binding slurm_gpu_binding(struct arena *arena, int local, int local_size, int gpu_count);

/* The number of the step's tasks on this node, or -1. */
int slurm_local_size(struct arena *arena, struct diagnostics *diagnostics);

#endif
