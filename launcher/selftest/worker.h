/* One rank of the self-test. It runs with the library preloaded, starts CUDA as a program does that
 * never picks a GPU, and then makes the copies that the collector orders. */
#ifndef GPUAFFINITY_WORKER_H
#define GPUAFFINITY_WORKER_H

#define WORKER_SUBCOMMAND "selftest-worker"

/* Standard input is the connection. Returns the exit status when that ends. */
int worker_main(void);

#endif
