#include "inherited_state.h"

#include "util/text.h"

#include <stdlib.h>
#include <string.h>

/* Fields are separated by colons. Odd bytes are %XX, so the value survives any
 * launcher's quoting. */
#define FORMAT "v4"
#define UNSET "%"
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* Encodes if `out` is set, else decodes from `in`. */
struct codec {
    struct arena *arena;
    struct text *out;
    char *in;
    bool failed;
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

static void all_fields(struct codec *codec, struct inherited_state *state)
{
    string_field(codec, &state->host);
    number_field(codec, &state->writer.pid);
    number_field(codec, &state->writer.start);
    string_field(codec, &state->job.id);
    string_field(codec, &state->job.step);
    number_field(codec, &state->by_run);
    string_field(codec, &state->program);
    string_field(codec, &state->launcher);
    number_field(codec, &state->local);
    number_field(codec, &state->world);
    string_field(codec, &state->original);
    string_field(codec, &state->written);
    number_field(codec, &state->hides_gpus);
    number_field(codec, &state->view.gpu_count);
    number_field(codec, &state->view.ordinal);
    number_field(codec, &state->view.selects);
    number_field(codec, &state->view.fold_below);
    number_field(codec, &state->view.fold_local);
    number_field(codec, &state->gpu.index);
    string_field(codec, &state->gpu.pci);
    string_field(codec, &state->gpu.uuid);
    string_field(codec, &state->claimed);
    number_field(codec, &state->slot);
    number_field(codec, &state->waited_ms);
    number_field(codec, &state->opens_pool);
    string_field(codec, &state->cpus);
    string_field(codec, &state->launcher_cpus);
    for (int i = 0; i < DEFAULT_COUNT; i++)
        string_field(codec, &state->defaults[i]);
    number_field(codec, &state->warned);
    number_field(codec, &state->reported);
}

const char *inherited_state_encode(struct arena *arena, struct inherited_state state)
{
    struct text out = text_new(arena);
    text_add(&out, FORMAT);
    all_fields(&(struct codec){.arena = arena, .out = &out}, &state);
    return out.data;
}

bool inherited_state_decode(struct arena *arena, const char *text, struct inherited_state *state)
{
    struct codec codec = {.arena = arena,
                          .in = text ? arena_strndup(arena, text, strlen(text)) : NULL};
    codec.failed = !text_same(strsep(&codec.in, ":"), FORMAT);
    all_fields(&codec, state);
    codec.failed |= state->slot < 0 || state->view.gpu_count < 0 || state->view.ordinal < 0;
    if (codec.failed)
        *state = (struct inherited_state){0};
    return !codec.failed;
}
