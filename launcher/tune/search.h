/* Which way of starting a job to try next, and which has won. Pure functions of the results so far.
 *
 * Every number of ranks is tried with and without the change to MPS. The other changes are tried on
 * the fastest of those. Ways are repeated for as long as noise could decide between them. */
#ifndef GPUAFFINITY_TUNE_SEARCH_H
#define GPUAFFINITY_TUNE_SEARCH_H

#include "util/arena.h"

#include <stdbool.h>

enum { SEARCH_MOST_TRIALS = 5 /* of one way */ };

/* To the user's settings. */
enum change {
    CHANGE_MPS = 1 << 0,
    CHANGE_BLOCK = 1 << 1,
    CHANGE_SHARE = 1 << 2,
    CHANGE_NEAR = 1 << 3,
    CHANGE_LAST = CHANGE_NEAR
};

struct way {
    int ranks;        /* what {ranks} stands for, or 0 */
    unsigned changes; /* bits of enum change */
};

/* A number of ranks to try. */
struct rank_count {
    int ranks;
    unsigned effective[2]; /* the changes that do something there, without and with CHANGE_MPS */
};

struct way_result {
    struct way way;
    double costs[SEARCH_MOST_TRIALS]; /* the lower the better, so negative for a speed */
    double seconds[SEARCH_MOST_TRIALS];
    int count;        /* of trials that went well */
    int failed_trial; /* its number, or 0. A way is not tried again after that */
};

struct search {
    const struct rank_count *counts; /* at least one, the fewest ranks first */
    int count;
    struct way_result *results; /* in the order of their first trials, so the plain line first */
    int result_count;
};

/* False when the search is over. */
bool search_next(const struct search *search, struct way *next);

/* The way's result, for a trial to be noted in. It is added if it is new. */
struct way_result *search_result_for(struct arena *arena, struct search *search, struct way way);

/* The simplest way that no other clearly beats. NULL if all have failed. */
const struct way_result *search_winner(const struct search *search);

/* NULL likewise. */
const struct way_result *search_fastest(const struct search *search);

/* What a way's good trials say together. */
struct estimate {
    double cost, seconds; /* medians */
    double spread;        /* how much two of the costs typically differ */
    int count;
};
struct estimate search_estimate(const struct search *search, const struct way_result *result);

#endif
