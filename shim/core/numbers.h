/* Sets of non-negative numbers: CPUs, NUMA nodes, ranks. */
#ifndef GPUAFFINITY_NUMBERS_H
#define GPUAFFINITY_NUMBERS_H

#include "arena.h"

#include <stdbool.h>

struct numbers {
    int *items;
    int count;
};

void numbers_add(struct arena *arena, struct numbers *numbers, int number);

/* Sorts and drops repeats. The functions below need that, and nothing may be added afterwards. */
void numbers_settle(struct numbers *numbers);

int numbers_below(const struct numbers *numbers, long long limit);
bool numbers_contain(const struct numbers *numbers, int number);

/* As the kernel writes lists, such as "0-3,8". NULL for an empty set. */
const char *numbers_format(struct arena *arena, const struct numbers *numbers);

#endif
