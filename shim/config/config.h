/* Collects the settings from all their sources, where later ones win: built-in rules, the site's
 * files, the user's file, a named file, variables, flags. A bad line or value is an error. In the
 * site's files it is skipped instead, with a warning that stops no job. */
#ifndef GPUAFFINITY_CONFIG_H
#define GPUAFFINITY_CONFIG_H

#include "process_names.h"
#include "settings.h"

#define CONFIG_VARIABLE "GPUAFFINITY_CONFIG"

#define SITE_MISTAKE_CODE "site-mistake"

/* Not a setting: see rank/inherited_state.h. */
#define STATE_VARIABLE "GPUAFFINITY_STATE"

/* Nor this: "UUID,...:DIRECTORY" of the daemon that `run` keeps around a script. */
#define ENSEMBLE_VARIABLE "GPUAFFINITY_ENSEMBLE_DAEMON"
/* Nor this: the procfs_name of the outermost `run` that is no launcher's and no rank's. */
#define TASK_RUNNER_VARIABLE "GPUAFFINITY_TASK_RUNNER"
/* Nor this: the same of the `run` that ends in a verdict on all its tasks. */
#define VERDICT_VARIABLE "GPUAFFINITY_VERDICT_OF"
/* Nor this: marks the variables that `run` made from flags, so that messages can cite the flag. It
 * is set behind `run` even with no flag. */
#define FLAGS_VARIABLE "GPUAFFINITY_FROM_FLAGS"
const char *config_flag_mark(struct arena *arena, enum key key);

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
    bool is_for_run; /* the user has typed `run`, or asks what that would do */
};

struct config {
    struct settings settings;
    struct string_list files;    /* those that were read */
    const char *named_file;      /* by a variable or flag; may be NULL */
    struct diagnostics excused;  /* mistakes that do not count, since gpuaffinity is switched off */
    struct string_list sections; /* those that matched, each with its origin */
};

/* Whether a variable or flag says `enable = no`. Reads no file. */
bool config_is_switched_off(const struct sources *sources);

/* Fills `config`, which starts as {0}. Fails and warns through the diagnostics, unless the
 * site, a variable or a flag says `enable = no`, which holds whatever else is broken. */
void config_load(struct arena *arena, struct config *config, const struct sources *sources,
                 const struct process_names *names, struct diagnostics *diagnostics);

/* The same from the site's files alone. */
void config_load_site(struct arena *arena, struct config *config, const struct sources *sources,
                      const struct process_names *names, struct diagnostics *diagnostics);

/* The user's file as people write it, whether or not it exists. */
const char *config_user_file_name(struct arena *arena);

/* The site's files in the order of reading. The first need not exist. */
struct string_list config_site_files(struct arena *arena, const char *library_directory,
                                     struct diagnostics *diagnostics);

/* Where a cure for this program must go. */
struct cure_target config_cure_target(struct arena *arena, const struct config *config,
                                      const char *program);

/* Whether `enable = observe` is in force, whatever else is broken. `run` does not know which
 * section will apply to the real program, so there, with a mistake in the settings, any section
 * counts. */
bool config_only_observes(const struct settings *settings, bool is_broken_before_program);

#endif
