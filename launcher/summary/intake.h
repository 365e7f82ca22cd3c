/* Picks the JSON reports out of files that may hold anything else, and counts what it skips. */
#ifndef GPUAFFINITY_INTAKE_H
#define GPUAFFINITY_INTAKE_H

#include "findings/reported.h"
#include "util/diagnostics.h"

struct intake {
    struct record *records; /* in the order of reading */
    size_t count;
};

/* Reads files, directories with all below them, and "-", up to a NULL. What it skips are warnings,
 * and a path that was named and cannot be read is an error. Once in a process. */
struct intake intake_read(struct arena *arena, report_reader *reader, char *const *paths,
                          struct diagnostics *diagnostics);

#endif
