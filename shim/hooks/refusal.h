/* Explains the failure that a mask can cause where no hook reaches: a static runtime refuses a
 * device number, or the program finds too few GPUs. That shows as a rank which starts CUDA and
 * fails before it has used any GPU. */
#ifndef GPUAFFINITY_REFUSAL_H
#define GPUAFFINITY_REFUSAL_H

/* The program has started CUDA. */
void refusal_watch(void);

/* The program has used a GPU, so what fails from now on is none of our doing. */
void refusal_rule_out(void);

/* The program is about to fail. Prints the one line, if it is due. */
void refusal_explain(void);

#endif
