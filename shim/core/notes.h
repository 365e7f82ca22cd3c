/* What went wrong, collected and not yet printed. Each text gives a cause and its cure. */
#ifndef GPUAFFINITY_NOTES_H
#define GPUAFFINITY_NOTES_H

#include "arena.h"

#include <stdbool.h>

enum note_kind {
    NOTE_RANK,   /* a warning about this rank alone */
    NOTE_NODE,   /* a warning that all of a node's ranks share, so that one of them prints it */
    NOTE_DRIVER, /* the same, but CPU-only ranks never meet it */
    NOTE_REPORT, /* no warning: it appears in the report only */
};

struct note {
    enum note_kind kind;
    const char *text;
    bool delivered;
};

/* Starts as {.arena = ...}. Functions that take notes also allocate their results there. */
struct notes {
    struct arena *arena;
    struct note *items;
    int count;
    const char *error; /* the first reason to stop the job, or NULL */
};

/* Adds a note, unless the same text is there already. */
void notes_add(struct notes *notes, enum note_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* Records a reason to stop the job. Returns false, so that failing takes one statement. */
bool notes_fail(struct notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);

/* Copies the notes and the error of `from`. */
void notes_merge(struct notes *notes, const struct notes *from);

#endif
