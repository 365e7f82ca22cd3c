/* Below `run --usage`, each program tells the sampler when it starts and how it ends. So the
 * verdict can name a task that fails before it calls CUDA, and comes before the task runner has
 * exited. Anywhere else this costs one look at the variables. */
#ifndef GPUAFFINITY_TASK_H
#define GPUAFFINITY_TASK_H

/* Safe in a signal handler and after vfork. Keeps errno. */
void task_at_end(int status);

#endif
