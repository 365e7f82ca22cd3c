/* A launcher's command line, split into the launcher's own flags and the programs with their
 * arguments, and the ways in which `run` adds to it. */
#ifndef GPUAFFINITY_LAUNCHER_LINE_H
#define GPUAFFINITY_LAUNCHER_LINE_H

#include "util/diagnostics.h"
#include "util/string_list.h"

struct launcher_line {
    struct arena *arena;
    const char *path; /* the launcher's */
    struct string_list words;
    bool *is_option;                     /* false for the programs and their arguments */
    const struct string_list *variables; /* the names to forward */
    struct diagnostics *diagnostics;
};

/* Fills is_option. Programs that are named by a relative path get an absolute one, since other
 * nodes may start in another directory. */
void launcher_line_split(struct launcher_line *line);

/* The position of the launcher's last flag that matches one of the patterns, or 0. */
int launcher_line_find(const struct launcher_line *line, const char *patterns);

/* The word after that flag, or NULL. */
const char *launcher_line_value(const struct launcher_line *line, const char *patterns);

/* Cuts a line, which ends in a NULL, at its colons. Each part is split, and starts with the
 * launcher or its colon. */
struct launcher_line *launcher_line_parts(struct arena *arena, const char *const *words,
                                          int *count);

/* The position of a part's program, or the number of its words if none is found. */
int launcher_line_program(const struct launcher_line *part);

/* The number that the last of these flags has, as in -n 8, -n8, --ntasks=8 or --gres=gpu:8. 0 if
 * there is none. */
int launcher_line_number(const struct launcher_line *part, const char *flags);

/* What a part's flags say. Each is 0 if they do not. */
struct launch_size {
    int ranks, per_node, nodes;
};
struct launch_size launcher_line_size(const struct launcher_line *part);

/* The most ranks that a node gets, or 0. */
int launch_size_on_node(struct launch_size size);

/* Puts `extra` after the launcher's name, and after each colon if `each_part`. */
void launcher_line_insert(struct launcher_line *line, const struct string_list *extra,
                          bool each_part);

/* `list` with the variables' names added. */
const char *launcher_line_extend(const struct launcher_line *line, const char *list,
                                 const char *separator);

/* Warns that ranks on other nodes will lack the library. */
void launcher_line_give_up(const struct launcher_line *line, const char *reason);

/* Whether the launcher at this path is Open MPI's. */
bool launcher_line_is_open_mpi(struct arena *arena, const char *path);

#endif
