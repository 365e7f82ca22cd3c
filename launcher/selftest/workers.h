/* Starts the self-test's workers behind `gpuaffinity run`, and connects them to the one process on
 * the node that collects their answers. */
#ifndef GPUAFFINITY_WORKERS_H
#define GPUAFFINITY_WORKERS_H

#include "common/command.h"
#include "node_test.h"
#include "rank/rank.h"

/* With no launcher: starts `count` workers as the ranks of one launch. */
void workers_start_all(const struct invocation *invocation, struct node_test *test, int count);

/* As a rank: starts its worker. True in the node's collector, which then has all ranks that came in
 * time. False in the others, once the collector has finished. */
bool workers_join(const struct invocation *invocation, struct node_test *test,
                  const struct rank *rank);

/* Lets this process's workers end, and kills those that do not. */
void workers_stop(const struct node_test *test);

#endif
