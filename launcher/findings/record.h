/* What the rules know of one rank. record_of.h makes it. */
#ifndef GPUAFFINITY_RECORD_H
#define GPUAFFINITY_RECORD_H

#include <stdbool.h>
#include <stddef.h>

enum { RECORD_MOST_GPUS = 1024, RECORD_KILLED = -1, RECORD_EPOCH = 946684800 /* the year 2000 */ };

struct record_gpu {
    unsigned identity; /* from record_identity */
    int index;
};

/* What an `end` line says of one GPU. */
struct record_use {
    unsigned identity;
    float busy, sms, joules, unsampled_seconds;
    int peak_mib;
    short processes;
    short fitting; /* how many processes with that peak the GPU's memory holds */
};

/* A rank's part of what the GPUs of its host did. All but the joules are GPU-seconds. */
enum seconds_kind {
    SECONDS_USED,
    SECONDS_UNUSED, /* held by its job, and used by nobody */
    SECONDS_BUSY,
    SECONDS_SMS,
    WATT_SECONDS,
    SECONDS_BUSY_KNOWN, /* the time for which each of those was measured */
    SECONDS_SMS_KNOWN,
    SECONDS_WATTS_KNOWN,
    SECONDS_KINDS
};

struct record_end {
    double time;                      /* since RECORD_EPOCH */
    float gpu_seconds[SECONDS_KINDS]; /* worked out later */
    const char *command;              /* of an ensemble's run; or NULL */
    float seconds, waited_seconds;    /* the second is negative with no limit */
    int wanted_mib;                   /* after an allocation that failed for good */
    short auto_limit, auto_reason;    /* as in struct found_limit; the first is negative without */
    short use_count;
    short status; /* of its exit, or RECORD_KILLED; 0 where that is not known */
    struct record_use uses[];
};

/* What a rank ran on. */
enum platform { PLATFORM_GPU, PLATFORM_DRIVER, PLATFORM_CUDA, PLATFORM_OURS, PLATFORM_COUNT };

/* Bits of enum record_fact. */
typedef unsigned long long fact_set;

/* Numbers that are not known are -1, and texts NULL. */
struct record {
    const char *job, *launch, *user, *program, *host, *affinity, *account;
    const char *platform[PLATFORM_COUNT];
    const char *month; /* in which its job ended; worked out later, if it is asked for */
    const char *config, *overrides; /* as in struct cure_target; NULL for the user's own file */
    const struct record_gpu *gpus;  /* with FACT_ENDED, a struct record_end follows them */
    fact_set facts;
    unsigned long long id; /* the same in all lines of one process; 0 in reports before 0.5 */
    int rank, local, local_size, world_size, pid, node_cpus;
    int time;  /* seconds since RECORD_EPOCH; 0 if unknown */
    int round; /* counts the processes that report as one rank of one launch; worked out later */
    short attempt;  /* of its job; 1 where that is not known */
    short sequence; /* of a later line among those with that id */
    short gpu_count, node_gpus, usable_gpus;
};

/* A run of records. */
struct records {
    struct record *items;
    size_t count;
};

enum record_fact {
    FACT_MOVED = 1ULL << 0, /* off the GPU that it was given, whose context MPI may have taken */
    FACT_LATER_LINE = 1ULL << 1,
    FACT_OBSERVED = 1ULL << 2,
    FACT_MASK = 1ULL << 3,
    FACT_SELECT = 1ULL << 4,
    FACT_MAP = 1ULL << 5,
    FACT_CLAIMS = 1ULL << 6,
    FACT_LAZY = 1ULL << 7,
    FACT_NO_CONTEXT = 1ULL << 8,
    FACT_MPS_OFF = 1ULL << 9,
    FACT_MPS_ON = 1ULL << 10,
    FACT_MPS_FAILED = 1ULL << 11,
    FACT_FAR = 1ULL << 12,
    FACT_LIST_TOO_LATE = 1ULL << 13,
    FACT_ALONE = 1ULL << 14, /* it had no launcher */
    FACT_BIND_FAILED = 1ULL << 15,
    /* What some layer has set on purpose. */
    FACT_ASKS_MASK = 1ULL << 16,
    FACT_KEEPS_MPS = 1ULL << 17,
    FACT_KEEPS_CPUS = 1ULL << 18,
    FACT_CPUS_NEAR = 1ULL << 19,
    FACT_CPUS_FILL = 1ULL << 20,
    /* Habits of a program that chose for itself. */
    FACT_PICKS_BY_NUMBER = 1ULL << 21, /* it worked on a device other than 0 */
    FACT_OWN_ORDER = 1ULL << 22,       /* and not on the one at its local rank */
    FACT_OWN_LIST = 1ULL << 23,
    FACT_HABITS = FACT_PICKS_BY_NUMBER | FACT_OWN_ORDER | FACT_OWN_LIST,

    FACT_CONTEXT_WITHHELD = 1ULL << 24,
    FACT_ENDED = 1ULL << 25,
    FACT_SCHEDULED = 1ULL << 26,
    FACT_LEFT = 1ULL << 27, /* the GPU that it was given, whether or not that did harm */
    FACT_NOT_REDIRECTED = 1ULL << 28,
    FACT_UNCONFIRMED = 1ULL << 29,  /* only `run` has reported, what it meant */
    FACT_OWES_END = 1ULL << 30,     /* it ran with `usage` */
    FACT_MOVED_ON = 1ULL << 31,     /* its first GPU is where it is, and it has left the others */
    FACT_NEVER_WORKED = 1ULL << 32, /* it ended well, and never used the GPU that it was given */
    FACT_CAN_FOLD = 1ULL << 33,
    FACT_LOCKED_OUT = 1ULL << 34, /* of a GPU in exclusive mode */
    FACT_RUN =
        1ULL << 35, /* of an ensemble. Until jobs are sorted, its `launch` is its task runner */
};

/* NULL for a rank with no `end` line. */
static inline struct record_end *record_end_of(const struct record *record)
{
    return record->facts & FACT_ENDED ? (struct record_end *)(record->gpus + record->gpu_count)
                                      : NULL;
}

/* The same for all steps of a scheduler's job, such as 7.0 and 7.1, in one attempt. Equal
 * users must be the same pointer. */
static inline unsigned long long record_allocation(const struct record *record)
{
    unsigned long long hash = (size_t)record->user * 31 + (unsigned)record->attempt;
    for (const char *at = record->job; at && *at && *at != '.'; at++)
        hash = (hash ^ (unsigned char)*at) * 1099511628211ULL;
    return hash;
}

/* Orders two records by that, for qsort and tsearch. */
static inline int record_by_allocation(const void *a, const void *b)
{
    return (record_allocation(a) > record_allocation(b)) -
           (record_allocation(a) < record_allocation(b));
}

/* A hash of the GPU's UUID, or else its index. */
static inline unsigned record_identity(const char *uuid, int index)
{
    unsigned hash = uuid ? 2166136261U : (unsigned)index;
    for (; uuid && *uuid; uuid++)
        hash = (hash ^ (unsigned char)*uuid) * 16777619U;
    return hash;
}

#endif
