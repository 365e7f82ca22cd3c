/* The process that samples the GPUs of one launch on one node. It watches its own user's ranks,
 * makes each one's last line, and ends with the last of them. core/sampling.h is the other side. */
#ifndef GPUAFFINITY_USAGE_SAMPLER_H
#define GPUAFFINITY_USAGE_SAMPLER_H

/* `listener` holds `name`, and has a first message waiting. Returns the exit status. */
int usage_sampler_run(int listener, const char *name);

#endif
