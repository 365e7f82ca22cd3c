/* `gpuaffinity helper queue CONNECTION NAME`: grants places to the runs of one user and job on this
 * node, and ends with the last of them. The connection is to the run that has started it.
 * core/queue_request.h is the other side. */
#ifndef GPUAFFINITY_QUEUE_H
#define GPUAFFINITY_QUEUE_H

/* Returns the exit status. */
int queue_main(char **words);

#endif
