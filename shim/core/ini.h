/* The reader of config files. docs/settings.md has the format. */
#ifndef GPUAFFINITY_INI_H
#define GPUAFFINITY_INI_H

#include "settings.h"
#include "subject.h"

/* Applies the lines above any section, and the sections that match `subject`. Lines in the other
 * sections are checked all the same. `file` has the layer and name for origins. Section headers
 * that match are added to `matched`. Fails through the notes, with the first bad line; good lines
 * after it still apply. Time and memory are linear in `length`. */
void ini_read(const char *content, size_t length, struct origin file, const struct subject *subject,
              struct settings *settings, struct names *matched, struct notes *notes);

#endif
