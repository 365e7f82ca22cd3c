/* What the Check units share. Each test runs in a child of its own, with an empty environment. */
#ifndef UNIT_H
#define UNIT_H

#include "placement/placement.h"
#include "util/text.h"

#include <check.h>

extern struct arena *arena;
extern struct diagnostics *diagnostics;

/* UNIT(name) { ... } defines and registers a test. UNIT_EACH runs it for each `_i`
 * below `count`. */
#define UNIT(name) UNIT_EACH(name, 1)
#define UNIT_EACH(name, count)                                     \
    static void name(int _i);                                      \
    START_TEST(test_##name)                                        \
    {                                                              \
        name(_i);                                                  \
    }                                                              \
    END_TEST                                                       \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        unit_register(test_##name, count);                         \
    }                                                              \
    static void name(int _i __attribute__((unused)))

void unit_register(const TTest *test, int count);

#define assert_contains(text, part) \
    ck_assert_msg((text) && strstr(text, part), "'%s' lacks '%s'", (text) ? (text) : "(null)", part)

/* The cause and cure of the error in `diagnostics`, or NULL. */
const char *error_text(void);

/* Sets variables from "A=1 B=2". */
void set_variables(const char *assignments);

/* Reads `content` as the user's file t.conf, on host n1.example.org running solver. */
struct settings settings_from(const char *content);

/* `count` GPUs in PCI order, with UUIDs that start GPU-0a, GPU-1a and so on. */
struct gpu_list some_gpus(int count);

/* A seeded sequence: unit_random gives a number below `limit`. */
void unit_seed(int seed);
int unit_random(int limit);
int *unit_shuffled(int count);

#endif
