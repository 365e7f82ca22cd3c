/* The helper that holds descriptors until a process ends. struct holding in util/helper.h says what
 * it is asked. */
#ifndef GPUAFFINITY_HOLDER_H
#define GPUAFFINITY_HOLDER_H

#include "util/helper.h"

/* The descriptors are the ones that it has inherited. */
void holder_run(struct holding holding);

#endif
