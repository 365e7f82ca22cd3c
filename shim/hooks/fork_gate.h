/* Keeps fork away while we are inside the dynamic loader. glibc leaves the loader's list locked, or
 * half changed, in a child forked at such a moment, and the child's own choice would then hang. */
#ifndef GPUAFFINITY_FORK_GATE_H
#define GPUAFFINITY_FORK_GATE_H

/* They nest, and any number of threads may be between them. */
void fork_gate_enter(void);
void fork_gate_leave(void);

#endif
