/* Tells from the node's other ranks whether the program has an order of its own. All of these keep
 * errno. */
#ifndef GPUAFFINITY_PROOF_H
#define GPUAFFINITY_PROOF_H

#include <stdbool.h>

/* The program asks for device 0, by name or by its work. Returns the device that it is to get. */
int proof_await(int own, bool is_named);

/* The program has picked a device other than 0, perhaps after it had asked for 0. */
void proof_show_pick(bool was_on_0);

#endif
