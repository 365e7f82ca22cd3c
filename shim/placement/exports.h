/* Fills in the placeholders of `export` and `cpu-export` for one rank. Pure. */
#ifndef GPUAFFINITY_EXPORTS_H
#define GPUAFFINITY_EXPORTS_H

#include "placement.h"

/* The assignments, in the order in which they apply. One is left out if a placeholder in it has no
 * value. Values go in as text, and are never expanded again. */
struct string_list exports_expand(struct arena *arena, const struct node *node,
                                  const struct placement *placement);

#endif
