/* Tells from the launch's other ranks on this node whether a request for device 0 may be moved. The
 * ranks show each other markers, which a helper keeps up after a process has ended.
 * docs/choosing.md has the rules. All of these keep errno, and do nothing in a rank with no peers.
 */
#ifndef GPUAFFINITY_PROOF_H
#define GPUAFFINITY_PROOF_H

#include <stdbool.h>

/* The program asks for device 0, by name or by its work. Returns the true number of the device that
 * it is to get. It waits for 3 s at most, or while a peer is making its context. */
int proof_await(int own, bool is_named);

/* The program has picked a device other than 0, perhaps after it had asked for 0. */
void proof_show_pick(bool was_on_0);

/* Its first pick was `device`, after MPI had taken a context. The second tells whether more ranks
 * did so than one GPU's fair load. */
void proof_count_pick(int device);
bool proof_picks_are_crowded(void);

/* The program hands back the true number of the rank's GPU, or asks for device 0 again. A GPU that
 * it has left for want of proof counts as empty only while it is away. */
void proof_show_return(bool is_on_own_gpu);

/* For a rank that has stayed on the real device 0, around a slow call there. The others then wait
 * to see whether it goes on to another device. The first returns what the second takes. */
int proof_begin_slow_call(void);
void proof_end_slow_call(int marker);

/* As a process ends, on the device that it calls 0 or on another. Whether it now shows that a rank
 * was moved which the program's own order has on device 0. */
bool proof_was_mistaken(bool ends_on_0);

#endif
