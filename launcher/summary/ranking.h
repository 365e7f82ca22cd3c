/* `summary --by program` and `--by user`: adds jobs up by name, and ranks the names by idle
 * GPUs. */
#ifndef GPUAFFINITY_RANKING_H
#define GPUAFFINITY_RANKING_H

#include "job_summary.h"
#include "util/text.h"

/* Starts with the first three members set. */
struct ranking {
    struct arena *arena;
    bool is_by_user;
    const char *site_file; /* the last of the site's that is read */
    void *tree;
    struct ranked **rows;
    int count;
};

/* A job of several programs counts for each, with the ranks and findings that are its own. */
void ranking_add(struct ranking *ranking, const struct job_summary *job);

void ranking_show(struct text *text, struct ranking *ranking, bool as_json);

#endif
