/* `gpuaffinity helper TASK ...`: what the library and `run` start through util/helper.h. It is
 * no interface for users, and may change with every release. */
#ifndef GPUAFFINITY_HELPER_MAIN_H
#define GPUAFFINITY_HELPER_MAIN_H

/* `words` follow "helper". Returns the exit status. */
int helper_main(char **words);

#endif
