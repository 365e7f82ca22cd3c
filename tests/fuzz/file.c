/* libFuzzer target: any bytes as a config file, and then the settings on a node with four GPUs. */
#include "core/choose.h"
#include "core/ini.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct notes notes = {.arena = &arena};
    struct settings settings = {0};
    struct subject subject = {"gpu-a1.example.org", {(const char *[]){"solver"}, 1}, {NULL, 0}};
    ini_read((const char *)data, size, (struct origin){LAYER_USER, "fuzz", 0}, &subject, &settings,
             &(struct names){0}, &notes);

    struct set set = set_build("3,2,1,0", NULL, false, &notes);
    struct rank rank = {"fuzz", 2, 6, 8, 12};
    struct scheme scheme;
    if (scheme_build(&scheme, &settings, &set, &rank, &notes)) {
        struct choice choice = choose(&arena, &scheme, &rank, NULL);
        if (!choice.count != choice.is_cpu_only ||
            scheme_visible(&arena, &scheme).count != scheme.pool.count)
            abort();
    }
    if (notes.error &&
        (strncmp(notes.error, "fuzz:", strlen("fuzz:")) != 0 || strchr(notes.error, '\n')))
        abort();
    arena_free(&arena);
    return 0;
}
