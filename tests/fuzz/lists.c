/* libFuzzer target: any text as each kind of list, a script, Slurm's counts and binding, and a
 * state.
 */
#include "config/list.h"
#include "gpu/gpu_set.h"
#include "rank/inherited_state.h"
#include "rank/slurm.h"
#include "util/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Checking must agree with parsing, and entries must lie within the items. */
static void parse_twice(struct arena *arena, enum list_syntax syntax, const char *text)
{
    struct list checked = {0}, parsed = {0};
    if (list_parse(NULL, syntax, text, &checked) != list_parse(arena, syntax, text, &parsed) ||
        checked.item_count != parsed.item_count || checked.entry_count != parsed.entry_count ||
        parsed.item_count > LIST_LIMIT)
        abort();
    for (int i = 0; i < parsed.entry_count; i++)
        if (parsed.entries[i].first + parsed.entries[i].count > parsed.item_count)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    const char *text = arena_strndup(&arena, (const char *)data, size);
    for (enum list_syntax syntax = LIST_MAP; syntax <= LIST_ASSIGNMENTS; syntax++)
        parse_twice(&arena, syntax, text);

    struct gpu gpus[] = {{.index = 0, .uuid = "GPU-0a"},
                         {.index = 1, .uuid = "GPU-0b", .in_mig_mode = true},
                         {.index = 1, .uuid = "MIG-1", .is_instance = true}};
    gpu_set_build(&arena, text, &(struct gpu_list){gpus, COUNT_OF(gpus)}, false, &diagnostics);
    gpu_set_build(&arena, text, NULL, false, &diagnostics);

    char **real_environment = environ;
    environ = (char *[]){arena_printf(&arena, "SLURM_STEP_TASKS_PER_NODE=%s", text),
                         arena_printf(&arena, "SLURM_TRES_BIND=%s", text), "SLURM_NODEID=2", NULL};
    slurm_gpu_binding(&arena, 1, 4, 2);
    slurm_local_size(&arena, &diagnostics);
    environ = real_environment;

    struct inherited_state state = {.host = text}, decoded;
    if (!inherited_state_decode(&arena, inherited_state_encode(&arena, state), &decoded) ||
        !text_same(decoded.host, text))
        abort();
    inherited_state_decode(&arena, text, &decoded);
    diagnostics_free(&diagnostics);
    arena_free(&arena);
    return 0;
}
