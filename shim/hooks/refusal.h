/* Explains the harm that a mask can do: a static runtime refuses a device number, the program finds
 * too few GPUs, or two numbers come to mean one GPU. Each is one line on a node. All of these keep
 * errno. */
#ifndef GPUAFFINITY_REFUSAL_H
#define GPUAFFINITY_REFUSAL_H

#include <stdbool.h>

/* The program has started CUDA; has used a GPU; has asked how many there are. */
void refusal_watch(void);
void refusal_note_use(void);
void refusal_note_count(bool by_shared_runtime);

/* The program is about to fail, or to exit. Both are safe in a signal handler and with a broken
 * heap. */
void refusal_explain(void);
void refusal_at_exit(int status);

/* A rank that fails may wait in MPI_Finalize for ever, before its status is known. If this one
 * might, a helper explains that, unless the descriptor returned is closed soon. Else -1. */
int refusal_before_finalize(void);

/* Two numbers in one call have folded onto one GPU. */
void refusal_of_folding(void);
/* The driver has found no device. */
void refusal_of_no_device(void);

#endif
