/* Adds up one GPU's readings over the life of one rank, in memory that does not grow. Pure. */
#ifndef GPUAFFINITY_USAGE_TALLY_H
#define GPUAFFINITY_USAGE_TALLY_H

#include "common/gpu_meter.h"

enum { TALLY_MOST_SPANS = 32, TALLY_BINS = 256 };

/* Over time. */
struct mean {
    double sum, ms;
};
double mean_value(struct mean mean);

struct usage_tally {
    long long from_ms, to_ms;
    struct mean busy, sms, watts;
    struct mean bins[TALLY_BINS]; /* of busy; neighbours are joined whenever time outgrows them */
    double bin_ms;
    int samples, peak_mib, processes; /* the last two are the most that were seen */
    bool lost_energy;
};

struct usage_tally usage_tally_new(long long now_ms);
/* Each counts only the part of the reading from the tally's start on. */
void usage_tally_activity(struct usage_tally *tally, struct activity activity);
void usage_tally_energy(struct usage_tally *tally, struct energy energy);
void usage_tally_processes(struct usage_tally *tally, struct gpu_processes processes, int pid);

/* How busy the GPU was over equal spans, no more than there were readings. Returns their number. */
int usage_tally_timeline(const struct usage_tally *tally, int most, double *percents);

#endif
