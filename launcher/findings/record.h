/* What `summary` keeps of one line of a report, and the module that reads a line with Jansson.
 * The module is built and loaded apart, so that the command needs glibc alone. */
#ifndef GPUAFFINITY_RECORD_H
#define GPUAFFINITY_RECORD_H

#include <stdbool.h>
#include <stddef.h>

#define RECORD_MODULE "libgpuaffinity-json.so"

/* Renamed whenever a struct below changes, so that a stale module is refused. */
#define RECORD_READER gpuaffinity_read_record_1

enum { RECORD_MOST_GPUS = 1024 };

struct record_gpu {
    unsigned identity; /* a hash of its UUID, or of its index */
    int index;
};

/* Numbers that the line lacks are -1, and texts NULL. Equal texts are the same pointer. */
struct record {
    const char *job, *user, *program, *host, *affinity;
    const struct record_gpu *gpus;
    int rank, local, local_size, world_size, pid, node_gpus, node_cpus;
    int time;   /* seconds into the year 2000; 0 if unknown */
    int launch; /* which of the job's launches this is; worked out later */
    short gpu_count;
    unsigned short facts;
};

/* A run of records. */
struct records {
    struct record *items;
    size_t count;
};

enum record_fact {
    FACT_MOVED = 1 << 0, /* off the GPU that it was given */
    FACT_LATER_LINE = 1 << 1,
    FACT_OBSERVED = 1 << 2,
    FACT_MASK = 1 << 3,
    FACT_SELECT = 1 << 4,
    FACT_MAP = 1 << 5,
    FACT_BLOCK = 1 << 6,
    FACT_LAZY = 1 << 7,
    FACT_NO_CONTEXT = 1 << 8,
    FACT_MPS_OFF = 1 << 9,
    FACT_MPS_ON = 1 << 10,
    FACT_MPS_FAILED = 1 << 11,
    FACT_FAR = 1 << 12,
    FACT_LIST_TOO_LATE = 1 << 13,
};

enum record_result { RECORD_READ, RECORD_OTHER_JSON, RECORD_TORN };

/* Reads the object that `text` starts with. `record->gpus` is valid until the next call. `intern`
 * returns the one lasting copy of a text. */
typedef enum record_result record_reader(const char *text, size_t length,
                                         const char *(*intern)(const char *text),
                                         struct record *record);

#endif
