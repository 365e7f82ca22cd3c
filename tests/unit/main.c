#include "unit.h"

#include "core/ini.h"

#include <stdlib.h>

static struct arena the_arena;
static struct notes the_notes = {.arena = &the_arena};
struct arena *arena = &the_arena;
struct notes *notes = &the_notes;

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
    struct subject subject = {"n1.example.org",
                              {(const char *[]){"solver"}, 1},
                              {(const char *[]){"/opt/lib/libquda.so.1"}, 1}};
    ini_read(content, strlen(content), (struct origin){LAYER_USER, "t.conf", 0}, &subject,
             &settings, &(struct names){0}, notes);
    return settings;
}

struct gpus some_gpus(int count)
{
    struct gpus gpus = {arena_alloc(arena, count, sizeof(struct gpu)), count};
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
