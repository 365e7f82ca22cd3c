/* The line that the user gave to `tune`, and the `run` line that it becomes for each way. */
#ifndef GPUAFFINITY_TUNE_USER_LINE_H
#define GPUAFFINITY_TUNE_USER_LINE_H

#include "common/command.h"
#include "common/launcher_line.h"
#include "search.h"

#define RANKS_PLACEHOLDER "{ranks}"

struct user_line {
    const struct invocation *invocation;
    bool has_placeholder, has_launcher;
    struct string_list programs; /* one for each part; empty if a wrapper hides any */
    struct process_names names;  /* of the first program */
    struct config config;        /* likewise */
    bool is_given[KEY_COUNT];    /* by the user, and not by the site */
};

struct flag_list {
    struct flag *items;
    int count;
};

/* Exits after a mistake in the line or the settings. */
struct user_line user_line_read(const struct invocation *invocation);

/* `text` with each {ranks} replaced, unless `ranks` is 0. */
const char *user_line_fill(struct arena *arena, const char *text, int ranks);

/* The launcher's parts, with {ranks} replaced. There are none without a launcher. */
struct launcher_line *user_line_parts(const struct user_line *line, int ranks, int *count);

/* The settings that a way changes. None of them is given. */
struct flag_list user_line_changes(const struct user_line *line, struct way way);

/* The user's flags, and then those. */
struct flag_list user_line_flags(const struct user_line *line, struct way way);

/* The whole line, starting with this command as the user called it. */
struct string_list user_line_command(const struct user_line *line, struct way way);

#endif
