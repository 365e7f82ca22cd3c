/* Section headers of config files, such as [host gpu[01-16]] [program solver]: whether one
 * applies to a process. All brackets on a line must hold, and of the patterns in one, any. */
#ifndef GPUAFFINITY_SECTION_H
#define GPUAFFINITY_SECTION_H

#include "process_names.h"

struct section {
    bool applies;
    const char *problem, *cure; /* NULL unless the header is malformed */
    const char *host_flaw;      /* why a host pattern cannot match what was meant, or NULL */
    const char *stray_kind; /* a pattern such as "program", which was likely meant as a condition */
};

/* `header` starts with a bracket, and has no comment or space after it. */
struct section section_read(struct arena *arena, const char *header,
                            const struct process_names *names);

#endif
