/* The table of all settings, and one set of their values. The table drives the config file, the
 * GPUAFFINITY_ variables, the flags and --help. Text goes in and is checked; a bad value is an
 * error that names where it was set and what would do. */
#ifndef GPUAFFINITY_SETTINGS_H
#define GPUAFFINITY_SETTINGS_H

#include "list.h"
#include "util/diagnostics.h"

enum key {
    KEY_ENABLE,
    KEY_POLICY,
    KEY_MAP,
    KEY_DEVICES,
    KEY_GPUS_PER_RANK,
    KEY_MAX_PER_GPU,
    KEY_GPU_MEMORY,
    KEY_CPU_RANKS,
    KEY_METHOD,
    KEY_CONTEXT,
    KEY_MPS,
    KEY_MPS_SHARE,
    KEY_CPUS,
    KEY_MEMORY,
    KEY_NIC,
    KEY_THREADS,
    KEY_MEMORY_POLICY,
    KEY_EXPORT,
    KEY_CPU_EXPORT,
    KEY_REPORT,
    KEY_REPORT_FILE,
    KEY_USAGE,
    KEY_STRICT,
    KEY_LOCAL_RANK_VAR,
    KEY_COUNT
};

/* Each key's keywords, in the table's order. The first is the default. */
enum { WORD_DEFAULT = 0, WORD_OTHER = -1 /* a list, a count or a name */ };
enum { ENABLE_YES, ENABLE_NO, ENABLE_OBSERVE };
enum { LIMIT_NONE, LIMIT_AUTO };
enum { USAGE_NO, USAGE_YES };
enum { STRICT_NO, STRICT_YES };
enum { CONTEXT_EARLY, CONTEXT_LAZY, CONTEXT_ALWAYS };
enum { MPS_KEEP, MPS_AUTO, MPS_ALWAYS };
enum { MPS_SHARE_ALL, MPS_SHARE_AUTO };
enum { CPU_RANKS_NONE, CPU_RANKS_ALL };
enum { LOCALITY_KEEP, LOCALITY_NEAR, CPUS_FILL = 2, CPUS_NUMA, MEMORY_LOCAL = 2 };
enum { THREADS_KEEP, THREADS_CORES, THREADS_CPUS };
enum memory_policy { MEMORY_PREFER, MEMORY_BIND, MEMORY_INTERLEAVE };
enum { REPORT_OFF, REPORT_TEXT, REPORT_JSON };
enum method {
    METHOD_AUTO, /* only in settings */
    METHOD_MASK,
    METHOD_SELECT,
    METHOD_NONE /* only in a placement: the list is someone else's, and nothing is steered */
};
enum policy { POLICY_LOCAL_RANK, POLICY_BLOCK, POLICY_FIRST_FREE, POLICY_NEAREST, POLICY_MAP };

#define EXPORT_LETTERS_BUT_CORES "lrgnjuh"
#define EXPORT_LETTERS EXPORT_LETTERS_BUT_CORES "c"

/* What a key takes besides its keywords. */
enum form { FORM_WORD, FORM_LIST, FORM_COUNT, FORM_PERCENT, FORM_SIZE, FORM_PATH, FORM_VARIABLE };

/* Arrays, not pointers: a table without relocations costs a bystander nothing to load. */
struct setting {
    char key[16];
    char words[4][12];
    enum form form;
    enum list_syntax syntax;
    char accepts[120];
    /* The rest is for keys that the parsers treat specially. */
    char placeholders[12];          /* the letters that may follow a % */
    char no_means[8], yes_means[8]; /* the keywords for no, false and off, and their opposites */
    bool flag_needs_no_value;
    bool is_free_text; /* it may hold # and ; */
    bool cancels_map;
};

extern const struct setting setting_table[KEY_COUNT];

enum layer {
    LAYER_DEFAULT,
    LAYER_BUILT_IN,
    LAYER_SITE,
    LAYER_USER,
    LAYER_NAMED,
    LAYER_VARIABLE,
    LAYER_FLAG
};

struct origin {
    enum layer layer;
    const char *name; /* the file, variable or flag */
    int line;         /* 0 outside files */
};

struct value {
    int word;
    const char *text; /* NULL while the key has never been set */
    struct origin origin;
};

/* {0} holds the defaults. */
struct settings {
    struct value of[KEY_COUNT];
    struct value overridden_map;   /* by the gpus-per-rank of a later layer */
    struct value site_report_file; /* which gets JSON, whatever the other keys say */
    bool reports_only_end;         /* `report` is on only because `usage` is */
    int auto_cap; /* what `max-per-gpu = auto` was when this run got its place, or 0 */
    struct list exports, cpu_exports;   /* of all layers, in order */
    unsigned char mentioned[KEY_COUNT]; /* a bit for each keyword that some file's line has */
};

/* The key with this name in any letter case and with _ or -, else KEY_COUNT. */
enum key settings_find(const char *name);

/* The key that a mistyped name is close to, else KEY_COUNT. */
enum key settings_nearest(const char *name);

/* Such as GPUAFFINITY_GPUS_PER_RANK. */
const char *settings_variable(struct arena *arena, enum key key);

/* Checks `text` and stores it. With NULL settings it only checks. Fails through the diagnostics. */
bool settings_set(struct arena *arena, struct settings *settings, enum key key, const char *text,
                  struct origin origin, struct diagnostics *diagnostics);

/* Notes a file's line, whether or not its section applies. The second asks for such a line. */
void settings_note_line(struct arena *arena, struct settings *settings, enum key key,
                        const char *text);
static inline bool settings_mention(const struct settings *settings, enum key key, int keyword)
{
    return settings->mentioned[key] >> keyword & 1;
}

/* The key's list, which is empty if the key holds a keyword. */
struct list settings_list(struct arena *arena, const struct settings *settings, enum key key);
/* The key's text, or NULL if it holds a keyword. */
const char *settings_name(const struct settings *settings, enum key key);
/* The keyword that some layer has set the key to, or NULL. */
const char *settings_keyword(const struct settings *settings, enum key key);
int settings_count(const struct settings *settings, enum key key);

/* Whether the user or the site wants a report. */
static inline bool settings_want_report(const struct settings *settings)
{
    return settings->of[KEY_REPORT].word != REPORT_OFF || settings->site_report_file.text;
}

/* What `max-per-gpu` allows, or 0 for no limit and for auto. */
int settings_cap(const struct settings *settings);
/* What `gpu-memory` asks for, in MiB, or 0. */
int settings_gpu_mib(const struct settings *settings);
/* Of those two, the one that the latest layer has set. NULL if a separate run has no reason to
 * wait. */
const struct value *settings_limit(const struct settings *settings);

/* Such as "/etc/gpuaffinity.conf:3", "GPUAFFINITY_MAP", "--map" or "default". */
const char *settings_where(struct arena *arena, struct origin origin);

/* The start of a message about a value: "ORIGIN: key = 'value'". */
const char *settings_cite(struct arena *arena, const struct settings *settings, enum key key);

/* For a value that does not fit this job. The site's layer is written for whole nodes, so its value
 * is skipped with a note, which returns true. Any other is an error. */
bool settings_skip_or_fail(struct arena *arena, const struct settings *settings, enum key key,
                           const char *cause, const char *cure, struct diagnostics *diagnostics);

/* The citation of `strict` if that is on, else NULL. */
const char *settings_strict(struct arena *arena, const struct settings *settings);

const char *policy_name(enum policy policy);
bool policy_needs_claim(enum policy policy);

#endif
