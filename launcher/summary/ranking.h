/* `summary --by program`, `user` and `host`: adds jobs up by name, and ranks the names by the
 * GPU-hours that were not busy, and then by idle GPUs. */
#ifndef GPUAFFINITY_RANKING_H
#define GPUAFFINITY_RANKING_H

#include "job_summary.h"
#include "row.h"

/* Starts with the first three members set. */
struct ranking {
    struct arena *arena;
    const char *by;
    const struct sources *sources;
    const char *site_file; /* the last of the site's that is read */
    void *tree;
    struct ranked **rows;
    int count;
};

/* A job of several programs or hosts counts for each, with the ranks and findings that are its own.
 */
void ranking_add(struct ranking *ranking, const struct job_summary *job);
/* `all` holds the records of those jobs. */
void ranking_show(struct text *text, struct ranking *ranking, struct records all,
                  enum format format);

#endif
