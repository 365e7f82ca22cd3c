/* What went wrong, as data. Code anywhere adds diagnostics and returns; the outermost caller prints
 * them with diagnostics_print, which also says whether the job may go on. */
#ifndef GPUAFFINITY_DIAGNOSTICS_H
#define GPUAFFINITY_DIAGNOSTICS_H

#include "cure.h"

#include <stdbool.h>

enum diagnostic_level {
    LEVEL_NOTE,   /* appears in the report only */
    LEVEL_ADVICE, /* a warning that `strict` lets pass */
    LEVEL_WARNING,
    LEVEL_ERROR,
};

/* Which ranks meet the same problem, so that one of them can speak for the rest. */
enum diagnostic_scope {
    SCOPE_RANK,
    SCOPE_NODE,
    SCOPE_GPU_RANKS,  /* the node's ranks that have a GPU */
    SCOPE_SOME_RANKS, /* nobody knows which, or when, so the first to meet its code speaks */
};

struct diagnostic {
    enum diagnostic_level level;
    enum diagnostic_scope scope;
    const char *code; /* a string literal; public, and listed in docs/report.md */
    const char *cause;
    struct cure cure; /* empty only where there is nothing to do */
    bool is_printed;
    bool is_left_to_peer; /* not printed here, on the word of print_options.is_ours */
};

/* Starts as {0}, and keeps copies of the texts until diagnostics_free. */
struct diagnostics {
    struct diagnostic *items; /* notes and warnings, each once */
    int count;
    struct diagnostic error; /* the first; its code is NULL if there is none */
    struct arena storage;
};

/* In these three, the cure is advice alone, and may be NULL. */
void diagnostics_note(struct diagnostics *diagnostics, const char *code, const char *cause,
                      const char *cure);
void diagnostics_warn(struct diagnostics *diagnostics, enum diagnostic_scope scope,
                      const char *code, const char *cause, const char *cure);

/* Records a reason to stop the job. Returns false, so that failing takes one statement. */
bool diagnostics_fail(struct diagnostics *diagnostics, const char *code, const char *cause,
                      const char *cure);

/* A warning that settings cure. tests/launch/test_cures.py must prove each code. */
void diagnostics_prescribe(struct diagnostics *diagnostics, enum diagnostic_scope scope,
                           const char *code, const char *cause, struct cure cure);

/* The same for what may be a false alarm, or was silent in a release: it never stops a job. */
void diagnostics_advise(struct diagnostics *diagnostics, enum diagnostic_scope scope,
                        const char *code, const char *cause, struct cure cure);

bool diagnostics_failed(const struct diagnostics *diagnostics);

/* Turns the error, if there is one, into a warning for the whole node. */
void diagnostics_forgive(struct diagnostics *diagnostics);

void diagnostics_add(struct diagnostics *diagnostics, struct diagnostic diagnostic);
void diagnostics_merge(struct diagnostics *diagnostics, const struct diagnostics *from);

/* Leaves the list empty and ready for use. */
void diagnostics_free(struct diagnostics *diagnostics);

/* "CAUSE; CURE". */
const char *diagnostic_text(struct arena *arena, const struct diagnostic *diagnostic);

/* A word that is the same wherever a process meets this problem. */
const char *diagnostic_mark(struct arena *arena, const struct diagnostic *diagnostic);

/* Whether it stops the job. `strict` is as in struct print_options. */
bool diagnostic_is_fatal(const struct diagnostic *diagnostic, const char *strict);

struct print_options {
    const char *speaker; /* starts each line, such as "gpuaffinity: n1 rank 5" */
    const char *strict;  /* the setting that makes warnings fatal, or NULL */
    /* False for a message that another process prints. NULL prints all. */
    bool (*is_ours)(const struct diagnostic *diagnostic, void *data);
    void *data;
    const struct cure_target *target; /* may be NULL */
};

/* The line that is printed for it. */
const char *diagnostic_line(struct arena *arena, const struct diagnostic *diagnostic,
                            const struct print_options *options);

/* Writes the new warnings, and the error, to standard error. False if the job must stop. */
bool diagnostics_print(struct diagnostics *diagnostics, const struct print_options *options);

#endif
