/* Sets of non-negative numbers, such as CPUs, NUMA nodes or ranks. Add the numbers in any order,
 * sort the set once, and then query it. Nothing fails. */
#ifndef GPUAFFINITY_NUMBER_SET_H
#define GPUAFFINITY_NUMBER_SET_H

#include "arena.h"

#include <stdbool.h>

struct number_set {
    int *items;
    int count;
};

void number_set_add(struct arena *arena, struct number_set *numbers, int number);

/* Sorts and drops repeats. The functions below need that, and nothing may be added afterwards. */
void number_set_sort(struct number_set *numbers);

int number_set_count_below(const struct number_set *numbers, long long limit);
bool number_set_contains(const struct number_set *numbers, int number);

/* As the kernel writes lists, such as "0-3,8". NULL for an empty set. */
const char *number_set_format(struct arena *arena, const struct number_set *numbers);

#endif
