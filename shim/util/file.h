/* Whole-file input and output that cannot block on a pipe or leak a descriptor into a child. */
#ifndef GPUAFFINITY_FILE_H
#define GPUAFFINITY_FILE_H

#include "text.h"

/* Appends the file to `content`. Returns 0 or an errno value: EFBIG for more than `limit` bytes,
 * ESPIPE for a pipe. */
int file_read(const char *path, size_t limit, struct text *content);

/* The same, but it also reads a pipe, until that ends or is silent for `patience_ms` (ETIMEDOUT).
 */
int file_read_patiently(const char *path, size_t limit, int patience_ms, struct text *content);

/* Writes `string` in one call, unless the kernel takes less. Returns 0 or an errno value. A broken
 * pipe or a limit on file size is such an error, and raises no signal. */
int file_write(int descriptor, const char *string);

/* The same, at the end of the file, which is created if it is missing. In a directory that
 * anyone may write to, another user's file or link is refused. */
int file_append(const char *path, const char *string);

/* `path` from the working directory, with links left as they are. */
const char *file_absolute_path(struct arena *arena, const char *path);

/* With links resolved; `path` itself if that fails. The result may be changed. */
char *file_real_path(struct arena *arena, const char *path);

bool file_is_program(const char *path);

/* The absolute path of the file that execvp would run, or NULL. */
const char *file_find_program(struct arena *arena, const char *name);

#endif
