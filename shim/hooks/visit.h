/* Tells the GPUs that a process has only visited from those on which it worked, which no hook sees.
 * Many programs, and some runtimes, enter each device in turn before they choose one. A visit is
 * the first such pass of a thread, from device 0 to the last, if the program then asks for a device
 * again or resets the last. A device counts all the same if the thread stayed there for 5 s, or the
 * process has entered it outside the pass. */
#ifndef GPUAFFINITY_VISIT_H
#define GPUAFFINITY_VISIT_H

#include <stdbool.h>

/* Whether the thread has just entered all of `device_count` devices in turn, so that its next
 * request or reset ends the visit. */
bool visit_is_complete(int device_count);

/* Whether that may be so, which is cheaper to ask. */
bool visit_has_begun(void);

/* The program makes `device` current. `is_new` says that the process has not used it before. */
void visit_note_request(int device, bool is_new);

/* Ends the visit for the whole process. Returns, by device, whether it was only visited. */
const _Atomic bool *visit_end(void);

#endif
