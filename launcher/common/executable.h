/* Finding a program and reading its file, without running it. */
#ifndef GPUAFFINITY_EXECUTABLE_H
#define GPUAFFINITY_EXECUTABLE_H

#include "config/process_names.h"
#include "util/file.h"

enum executable_kind {
    EXECUTABLE_UNREADABLE,
    EXECUTABLE_SCRIPT,
    EXECUTABLE_FOREIGN, /* for another processor, or damaged */
    EXECUTABLE_STATIC,
    EXECUTABLE_DYNAMIC,
};

struct executable {
    const char *path;
    enum executable_kind kind;
    bool is_privileged;      /* setuid, setgid or with capabilities: the loader drops LD_PRELOAD */
    const char *interpreter; /* from a script's first line, past any env; may be NULL */
    const char *bytes;       /* the file, mapped for good */
    size_t size, head_size;  /* the head is the first segment, which names what it imports */
};

struct executable executable_read(struct arena *arena, const char *path);

/* Whether the file holds these bytes anywhere. */
bool executable_mentions(const struct executable *executable, const char *text);

enum symbol_kind { SYMBOL_IMPORTED, SYMBOL_OPEN_VARIABLE /* which another object can pre-empt */ };

/* The first dynamic symbol of this kind that matches one of the patterns, or NULL. */
const char *executable_find_symbol(const struct executable *executable, const char *patterns,
                                   enum symbol_kind kind);

/* Whether the preloaded library may get to act in it, or in something that it loads or starts. */
bool executable_may_trigger(const struct executable *executable);

/* The names that config sections will see when `argv` runs it. */
struct process_names executable_names(struct arena *arena, const struct executable *executable,
                                      const char *const *argv);

/* All shared libraries that it needs, as this system's loader lists them. */
struct string_list executable_libraries(struct arena *arena, const struct executable *executable,
                                        struct string_list *missing);

#endif
