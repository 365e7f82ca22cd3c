/* Host names against patterns such as gpu-a[01-16,20]*. Brackets are a range of numbers, as
 * Slurm writes them, if they hold a comma or a range with a number of two digits or more. The
 * rest is a shell pattern. Ranges are never expanded. */
#ifndef GPUAFFINITY_HOST_RANGE_H
#define GPUAFFINITY_HOST_RANGE_H

#include <stdbool.h>
#include <stddef.h>

/* The length of the range that `text` starts with, brackets included, or 0. */
size_t host_range_length(const char *text);

/* Why the pattern cannot match what was meant, or NULL. */
const char *host_range_flaw(const char *pattern);

/* In any letter case. `pattern` is changed meanwhile, and put back. */
bool host_range_matches(char *pattern, const char *name);

#endif
