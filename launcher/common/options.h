/* The command line. Flags are never abbreviated, so a new one cannot change what an old
 * job means. */
#ifndef GPUAFFINITY_OPTIONS_H
#define GPUAFFINITY_OPTIONS_H

#include "command.h"

struct option_row {
    const char *name, *value; /* no value: a switch */
    unsigned subcommands;     /* a bit for each that takes it */
    const char *meaning;
};

extern const struct option_row option_table[OPTION_COUNT];

enum request { REQUEST_SUBCOMMAND, REQUEST_HELP, REQUEST_VERSION };

/* `words` is argv without the command's name. Exits after a mistake. */
enum request options_parse(struct invocation *invocation, char **words);

bool options_take_setting(enum subcommand subcommand, enum key key);

/* The value of an option that takes a count in this range. Fails on anything else. */
int options_count(const struct invocation *invocation, enum option option, int least, int most);

/* Whether a command, which may be empty, starts with a launcher. */
bool options_name_launcher(struct arena *arena, char *const *command);

#endif
