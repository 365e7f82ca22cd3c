/* libFuzzer target: any text as each kind of list, an inherited list, Slurm's counts and a marker.
 */
#include "core/list.h"
#include "core/marker.h"
#include "core/set.h"
#include "core/slurm.h"
#include "core/text.h"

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
    struct notes notes = {.arena = &arena};
    const char *text = arena_strndup(&arena, (const char *)data, size);
    for (enum list_syntax syntax = LIST_MAP; syntax <= LIST_ASSIGNMENTS; syntax++)
        parse_twice(&arena, syntax, text);

    struct gpu gpus[] = {{.index = 0, .uuid = "GPU-0a"},
                         {.index = 1, .uuid = "GPU-0b", .in_mig_mode = true},
                         {.index = 1, .uuid = "MIG-1", .is_instance = true}};
    set_build(text, &(struct gpus){gpus, COUNT_OF(gpus)}, false, &notes);
    set_build(text, NULL, false, &notes);

    char **real_environment = environ;
    environ = (char *[]){arena_printf(&arena, "SLURM_STEP_TASKS_PER_NODE=%s", text),
                         "SLURM_NODEID=2", NULL};
    slurm_local_size(&notes);
    environ = real_environment;

    struct marker marker = {.host = text}, decoded;
    if (!marker_decode(&arena, marker_encode(&arena, marker), &decoded) ||
        !marker_same(decoded.host, text))
        abort();
    marker_decode(&arena, text, &decoded);
    arena_free(&arena);
    return 0;
}
