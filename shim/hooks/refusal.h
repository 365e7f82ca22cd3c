/* Explains the harm that a mask can do: a static runtime refuses a device number, or the program
 * finds too few GPUs. It is one line on a node. */
#ifndef GPUAFFINITY_REFUSAL_H
#define GPUAFFINITY_REFUSAL_H

/* The program has started CUDA. If it is masked, and exits with an error before it has used a GPU,
 * it is told about `select`. */
void refusal_watch(void);

#endif
