/* Whole-file input and output that cannot block on a pipe or leak a descriptor into a child. */
#ifndef GPUAFFINITY_FILE_H
#define GPUAFFINITY_FILE_H

#include "text.h"

/* Appends the file to `content`. Returns 0 or an errno value: EFBIG for more than `limit` bytes,
 * ESPIPE for a pipe. */
int file_read(const char *path, size_t limit, struct text *content);

/* Writes `string` in one call, unless the kernel takes less. Returns 0 or an errno value. */
int file_write(int descriptor, const char *string);

/* The same, at the end of the file, which is created if it is missing. */
int file_append(const char *path, const char *string);

#endif
