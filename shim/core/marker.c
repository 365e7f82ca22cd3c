#include "marker.h"

#include "text.h"

#include <stdlib.h>
#include <string.h>

/* Fields are separated by colons. Odd bytes are %XX, so the value survives any launcher's quoting.
 */
#define FORMAT "v1"
#define UNSET "%"
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* Encodes if `out` is set, else decodes from `in`. */
struct codec {
    struct arena *arena;
    struct text *out;
    char *in;
    bool failed;
};

const char *courtesy_variable(enum courtesy courtesy)
{
    static const char names[COURTESY_COUNT][24] = {"UCX_NET_DEVICES", "MPICH_OFI_NIC_POLICY",
                                                   "ACC_DEVICE_NUM", "OMP_DEFAULT_DEVICE"};
    return names[courtesy];
}

static void encode_string(struct text *out, const char *value)
{
    text_add(out, value ? ":" : ":" UNSET);
    for (; value && *value; value++) {
        if (strchr(PLAIN, *value))
            text_append(out, value, 1);
        else
            text_printf(out, "%%%02x", (unsigned char)*value);
    }
}

static const char *decode_string(struct codec *codec)
{
    char *field = strsep(&codec->in, ":"), *kept = field;
    codec->failed |= !field;
    if (!field || strcmp(field, UNSET) == 0)
        return NULL;
    for (const char *at = field; *at; at++) {
        bool is_escape = at[0] == '%' && at[1] && at[2];
        *kept++ = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += is_escape ? 2 : 0;
    }
    *kept = '\0';
    return field;
}

static void string_field(struct codec *codec, const char **value)
{
    if (codec->out)
        encode_string(codec->out, *value);
    else
        *value = decode_string(codec);
}

static void number_field(struct codec *codec, int *value)
{
    if (codec->out) {
        encode_string(codec->out, *value < 0 ? NULL : arena_printf(codec->arena, "%d", *value));
        return;
    }
    const char *text = decode_string(codec);
    *value = UNKNOWN;
    codec->failed |= text && !text_to_number(text, value);
}

/* New fields go at the end, where an older library ignores them. */
static void all_fields(struct codec *codec, struct marker *marker)
{
    string_field(codec, &marker->host);
    number_field(codec, &marker->pid);
    number_field(codec, &marker->by_run);
    string_field(codec, &marker->launcher);
    number_field(codec, &marker->local);
    number_field(codec, &marker->world);
    string_field(codec, &marker->original);
    string_field(codec, &marker->written);
    number_field(codec, &marker->stance.gpu_count);
    number_field(codec, &marker->stance.ordinal);
    number_field(codec, &marker->stance.selects);
    number_field(codec, &marker->stance.fold_below);
    string_field(codec, &marker->claimed);
    number_field(codec, &marker->slot);
    string_field(codec, &marker->cpus);
    for (int i = 0; i < COURTESY_COUNT; i++)
        string_field(codec, &marker->courtesies[i]);
    number_field(codec, &marker->warned);
    number_field(codec, &marker->reported);
}

const char *marker_encode(struct arena *arena, struct marker marker)
{
    struct text out = text_new(arena);
    text_add(&out, FORMAT);
    all_fields(&(struct codec){.arena = arena, .out = &out}, &marker);
    return out.data;
}

bool marker_decode(struct arena *arena, const char *text, struct marker *marker)
{
    struct codec codec = {.arena = arena,
                          .in = text ? arena_strndup(arena, text, strlen(text)) : NULL};
    codec.failed = !marker_same(strsep(&codec.in, ":"), FORMAT);
    all_fields(&codec, marker);
    codec.failed |= marker->slot < 0 || marker->stance.gpu_count < 0 || marker->stance.ordinal < 0;
    if (codec.failed)
        *marker = (struct marker){0};
    return !codec.failed;
}

bool marker_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

enum kinship marker_kinship(struct arena *arena, const struct marker *marker, const char *host,
                            const struct rank *rank)
{
    if (!marker_same(marker->host, host))
        return KIN_NONE;
    /* Ranks often clear their launcher's variables for a child, which is a child all the same. */
    if (!rank->launcher)
        return marker->by_run && !marker->launcher ? KIN_AFTER_RUN : KIN_CHILD;
    if (!marker_same(marker->launcher, rank->launcher) || marker->local != rank->local ||
        marker->world != rank->world || rank_was_launched_below(arena, rank, marker->pid))
        return KIN_NESTED;
    return marker->by_run ? KIN_AFTER_RUN : KIN_CHILD;
}

const char *marker_report_name(struct arena *arena, int pid)
{
    return arena_printf(arena, "report/%d", pid);
}
