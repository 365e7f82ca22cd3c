/* The layers of settings: built-in rules, site file, user's file, named file, variables, flags. */
#ifndef GPUAFFINITY_CONFIG_H
#define GPUAFFINITY_CONFIG_H

#include "settings.h"
#include "subject.h"

#define CONFIG_VARIABLE "GPUAFFINITY_CONFIG"

struct flag {
    enum key key;
    const char *text;
};

/* What the caller knows beyond the environment. */
struct sources {
    const char *library_directory; /* where libgpuaffinity.so is; may be NULL */
    const char *config_flag;       /* --config; may be NULL */
    const struct flag *flags;
    int flag_count;
};

struct config {
    struct settings settings;
    struct names files;    /* those that were read */
    struct names sections; /* those that matched, each with its origin */
};

/* Whether a variable or flag says `enable = no`. Reads no file. */
bool config_is_switched_off(const struct sources *sources);

/* Fills `config`, which starts as {0}. Fails and warns through the notes. */
void config_load(struct config *config, const struct sources *sources,
                 const struct subject *subject, struct notes *notes);

#endif
