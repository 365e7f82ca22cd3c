/* The reader of config files. docs/settings.md has the format. */
#ifndef GPUAFFINITY_INI_H
#define GPUAFFINITY_INI_H

#include "process_names.h"
#include "settings.h"

/* Applies the lines above any section, and the sections that match `names`. Lines in the other
 * sections are checked all the same. `file` has the layer and name for origins. Section headers
 * that match are added to `matched`. Fails through the diagnostics, with the first bad line; good
 * lines after it still apply. Time and memory are linear in `length`. */
void ini_read(struct arena *arena, const char *content, size_t length, struct origin file,
              const struct process_names *names, struct settings *settings,
              struct string_list *matched, struct diagnostics *diagnostics);

#endif
