/* The numbers of ranks to try, and which changes would do something with each. That is asked of the
 * code that decides for real ranks, for a node like this one. */
#ifndef GPUAFFINITY_TUNE_RANK_COUNTS_H
#define GPUAFFINITY_TUNE_RANK_COUNTS_H

#include "user_line.h"

/* A search with no results yet. With no `ranks` given, they follow from the GPUs and cores; it
 * exits if those are not known. */
struct search rank_counts_search(const struct user_line *line, struct number_set ranks);

/* The ranks of a way, for people: the value of {ranks}, or else the line's own number, or 0. */
int rank_counts_shown(const struct user_line *line, struct way way);

#endif
