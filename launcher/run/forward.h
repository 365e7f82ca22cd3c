/* Getting variables past a launcher to the ranks on other nodes. */
#ifndef GPUAFFINITY_FORWARD_H
#define GPUAFFINITY_FORWARD_H

#include "util/diagnostics.h"
#include "util/string_list.h"

/* The launcher's command line, up to a NULL, changed so that it forwards the named variables and
 * names its programs by absolute paths. May also set variables that the launcher reads. Warns where
 * it finds no way. */
const char **forward_command(struct arena *arena, const char *path, const char *const *argv,
                             const struct string_list *variables, struct diagnostics *diagnostics);

#endif
