/* What happens when the program starts CUDA: the rank is placed, and a CUDA_VISIBLE_DEVICES that
 * the program has set since then wins. If we have started the driver already, the first GPU of that
 * list becomes its device 0. All of these keep errno. */
#ifndef GPUAFFINITY_CUDA_START_H
#define GPUAFFINITY_CUDA_START_H

#include <stdbool.h>

/* Before a call that starts the driver, or may. False if a late list leaves the program no GPU. */
bool cuda_start(void);

/* After cuInit. Warns if it has failed only because of a context of ours from before a fork. */
void cuda_start_explain_failure(int result);

/* The program asks for a device above 0 after such a list. Warns if it means another GPU by it. */
void cuda_start_check_late_device(int device);

#endif
