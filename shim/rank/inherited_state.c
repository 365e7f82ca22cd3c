#include "inherited_state.h"

#include "util/text.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* Fields are key=value, separated by colons. Odd bytes are %XX, so the value survives any
 * launcher's quoting. A text that is unset is left out, and so is a number that is UNKNOWN. */
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* The last field, which shows that the text is whole. */
#define END "format=6"

#define FIELD(key, member)                                   \
    {                                                        \
        key, offsetof(struct inherited_state, member),       \
            _Generic((struct inherited_state){0}.member, int \
                     : true, default                         \
                     : false)                                \
    }

/* The defaults follow these, each under its variable's name. */
static const struct field {
    char key[16];
    unsigned short offset;
    bool is_number;
} fields[] = {
    FIELD("host", host),
    FIELD("pid", writer.pid),
    FIELD("start", writer.start),
    FIELD("pid-namespace", writer.pid_namespace),
    FIELD("session", session),
    FIELD("helpers", helper_namespace),
    FIELD("launch", launch_key),
    FIELD("job", job.id),
    FIELD("step", job.step),
    FIELD("by-run", by_run),
    FIELD("program", program),
    FIELD("launcher", launcher),
    FIELD("local", local),
    FIELD("world", world),
    FIELD("original", original),
    FIELD("written", written),
    FIELD("hides-gpus", hides_gpus),
    FIELD("gpus", view.gpu_count),
    FIELD("ordinal", view.ordinal),
    FIELD("selects", view.selects),
    FIELD("fold-below", view.fold_below),
    FIELD("fair-share", view.fair_load),
    FIELD("fold-local", view.fold_local),
    FIELD("index", gpu.index),
    FIELD("pci", gpu.pci),
    FIELD("uuid", gpu.uuid),
    FIELD("claimed", claimed),
    FIELD("slot", slot),
    FIELD("waited-ms", waited_ms),
    FIELD("opens-pool", opens_pool),
    FIELD("cpus", cpus),
    FIELD("launcher-cpus", launcher_cpus),
    FIELD("warned", warned),
    FIELD("reported", reported),
};

const char *default_variable_name(enum default_variable variable)
{
    static const char names[DEFAULT_COUNT][36] = {"UCX_NET_DEVICES",
                                                  "MPICH_OFI_NIC_POLICY",
                                                  "CUDA_DEVICE_ORDER",
                                                  "CUDA_MPS_PIPE_DIRECTORY",
                                                  "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
                                                  "OMP_NUM_THREADS",
                                                  "OMP_PLACES",
                                                  "OMP_PROC_BIND"};
    return names[variable];
}

static void add_field(struct text *entries, const char *key, const char *value)
{
    if (!value)
        return;
    text_printf(entries, "%s=", key);
    for (; *value; value++)
        text_printf(entries, strchr(PLAIN, *value) ? "%c" : "%%%02x", (unsigned char)*value);
    text_add(entries, ":");
}

const char *inherited_state_encode(struct arena *arena, struct inherited_state state)
{
    struct text entries = text_new(arena);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        const void *member = (const char *)&state + field->offset;
        if (!field->is_number)
            add_field(&entries, field->key, *(const char *const *)member);
        else if (*(const int *)member >= 0)
            add_field(&entries, field->key, arena_printf(arena, "%d", *(const int *)member));
    }
    for (enum default_variable variable = 0; variable < DEFAULT_COUNT; variable++)
        add_field(&entries, default_variable_name(variable), state.defaults[variable]);
    text_add(&entries, END);
    return entries.data;
}

static const char *value_of(struct arena *arena, const struct string_list *entries, const char *key)
{
    char *value = arena_strdup(arena, procfs_variable(entries, key)), *kept = value;
    for (const char *at = value; at && *at; at++) {
        bool is_escape = at[0] == '%' && at[1] && at[2];
        *kept++ = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += is_escape ? 2 : 0;
    }
    if (kept)
        *kept = '\0';
    return value;
}

bool inherited_state_decode(struct arena *arena, const char *text, struct inherited_state *state)
{
    struct string_list entries = string_list_split(arena, text, ":");
    bool is_whole = entries.count && text_same(entries.items[entries.count - 1], END);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        void *member = (char *)state + field->offset;
        const char *value = value_of(arena, &entries, field->key);
        if (field->is_number) {
            *(int *)member = UNKNOWN;
            is_whole &= !value || text_to_number(value, member);
        } else {
            *(const char **)member = value;
        }
    }
    for (enum default_variable variable = 0; variable < DEFAULT_COUNT; variable++)
        state->defaults[variable] = value_of(arena, &entries, default_variable_name(variable));
    is_whole &= state->slot >= 0 && state->view.gpu_count >= 0 && state->view.ordinal >= 0;
    if (!is_whole)
        *state = (struct inherited_state){0};
    return is_whole;
}
