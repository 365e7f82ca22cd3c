/* The whole choice for the process that we are in, shared by the library and `run`. */
#ifndef GPUAFFINITY_DECISION_H
#define GPUAFFINITY_DECISION_H

#include "environment.h"
#include "marker.h"
#include "report.h"

enum trigger { TRIGGER_CUDA, TRIGGER_MPI, TRIGGER_RUN };

enum role {
    ROLE_BYSTANDER, /* no rank: left alone, but an MPI trigger would look again */
    ROLE_NONE,      /* left alone for good */
    ROLE_CHILD,     /* keeps the GPU that the marker tells of, and does not report */
    ROLE_RANK,
};

struct decision {
    struct arena arena;
    struct notes notes;
    enum trigger trigger;
    enum role role;
    struct node node;
    struct outcome outcome; /* only its rank is valid before the commit */
    struct marker found;    /* the one that was inherited */
    enum kinship kinship;
    const char *inherited; /* CUDA_VISIBLE_DEVICES before any of us changed it */
    struct numbers cpus;
    struct board *board;
    struct marker marker; /* the one to leave */
};

/* Reads files, loads libraries and asks NVML, and changes nothing that the program can see: several
 * threads may do so at once, each on a decision of its own, which starts as {0}. `subject` is NULL
 * for this process. */
void decision_prepare(struct decision *decision, enum trigger trigger,
                      const struct sources *sources, const struct subject *subject);

/* Claims, binds and changes the environment, prints warnings, and may stop the job. At most once in
 * a process, and never for a bystander. It loads no library, so it may run under a lock. The arena
 * must never be freed afterwards. */
void decision_commit(struct decision *decision);

/* Prints the notes that were added since, and may stop the job. */
void decision_deliver(struct decision *decision);

/* Whether it falls to this process to report, rather than to a `run` before it. Ask once. */
bool decision_take_report_turn(const struct decision *decision, struct arena *arena);

struct report decision_report(const struct decision *decision);

#endif
