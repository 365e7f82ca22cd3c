#include "unit.h"

#include "config/ini.h"

#include <stdlib.h>

static struct arena the_arena;
static struct diagnostics the_diagnostics = {0};
struct arena *arena = &the_arena;
struct diagnostics *diagnostics = &the_diagnostics;

static TCase *all_tests;
static unsigned short random_state[3];

void unit_register(const TTest *test, int count)
{
    enum { HANG_SECONDS = 120 };
    if (!all_tests) {
        all_tests = tcase_create("core");
        tcase_set_timeout(all_tests, HANG_SECONDS);
    }
    tcase_add_loop_test(all_tests, test, 0, count);
}

const char *error_text(void)
{
    return diagnostics_failed(diagnostics) ? diagnostic_text(arena, &diagnostics->error) : NULL;
}

void set_variables(const char *assignments)
{
    for (char *rest = arena_printf(arena, "%s", assignments); rest;) {
        char *value = strsep(&rest, " "), *name = strsep(&value, "=");
        if (value)
            setenv(name, value, 1);
    }
}

struct settings settings_from(const char *content)
{
    struct settings settings = {0};
    struct process_names names = {.host = "n1.example.org",
                                  .programs = {(const char *[]){"solver"}, 1},
                                  .libraries = {(const char *[]){"/opt/lib/libquda.so.1"}, 1}};
    ini_read(arena, content, strlen(content), (struct origin){LAYER_USER, "t.conf", 0}, &names,
             &settings, &(struct string_list){0}, diagnostics);
    return settings;
}

struct gpu_list some_gpus(int count)
{
    struct gpu_list gpus = {arena_alloc(arena, count, sizeof(struct gpu)), .count = count};
    for (int i = 0; i < count; i++)
        gpus.items[i] = (struct gpu){.index = i,
                                     .uuid = arena_printf(arena, "GPU-%xa-0000", i),
                                     .pci = arena_printf(arena, "0000:%02x:00.0", i + 1)};
    return gpus;
}

void unit_seed(int seed)
{
    memcpy(random_state, (unsigned short[]){0x330e, seed, 0}, sizeof random_state);
}

int unit_random(int limit)
{
    return (int)(erand48(random_state) * limit);
}

int *unit_shuffled(int count)
{
    int *order = arena_alloc(arena, count, sizeof *order);
    for (int i = 0; i < count; i++) {
        int other = unit_random(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

int main(void)
{
    clearenv();
    Suite *suite = suite_create("gpuaffinity");
    suite_add_tcase(suite, all_tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
