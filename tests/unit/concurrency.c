/* The parts of the core that meet other threads or processes. */
#include "unit.h"

#include "placement/claim_store.h"
#include "util/environment.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

UNIT(publishing_leaves_the_old_environment_intact)
{
    set_variables("KEPT=1 CHANGED=old GONE=1 CHANGED_TOO=1");
    char **before = environ;
    struct env_changes changes = {.arena = arena};
    env_changes_set(&changes, "CHANGED", "first");
    env_changes_set(&changes, "GONE", NULL);
    env_changes_put(&changes, "NEW=a=b");
    env_changes_set(&changes, "CHANGED", "last");
    env_changes_publish(&changes);
    ck_assert_str_eq(arena_printf(arena, "%s %s %s %s", getenv("KEPT"), getenv("CHANGED"),
                                  getenv("NEW"), getenv("CHANGED_TOO")),
                     "1 last a=b 1");
    ck_assert(!getenv("GONE") && !environ[4]);
    ck_assert(environ != before && !strcmp(before[1], "CHANGED=old") &&
              !strcmp(before[2], "GONE=1"));
}

static void *load_and_choose(void *result)
{
    struct arena own = {0};
    struct diagnostics own_diagnostics = {0};
    struct node node = {.names = process_names_of_this_process(&own)};
    config_load(&own, &node.config, &(struct sources){0}, &node.names, &own_diagnostics);
    struct rank rank = rank_detect(&own, NULL, &own_diagnostics);
    node.set = gpu_set_build(&own, "4,5,6", NULL, false, &own_diagnostics);
    gpu_groups_build(&own, &node.groups, &node.config.settings, &node.set, &rank, SHARED_BY_ALL,
                     &own_diagnostics);
    *(int *)result = policy_apply(&own, &node.groups, &rank, NULL).candidates[0].group;
    arena_free(&own);
    return NULL;
}

UNIT(threads_prepare_side_by_side)
{
    pthread_t threads[16];
    int groups[COUNT_OF(threads)];
    set_variables("MPI_LOCALRANKID=5 GPUAFFINITY_POLICY=local-rank");
    for (int i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, load_and_choose, &groups[i]);
    for (int i = 0; i < COUNT_OF(threads); i++)
        ck_assert(pthread_join(threads[i], NULL) == 0 && groups[i] == 2);
}

/* Processes that all start at once, on the real store: 14 on 4 GPUs, all nearest to the
 * first two. */
UNIT_EACH(racing_claims_end_even, 20)
{
    enum { GPUS = 4, RANKS = 14 };
    struct gpu_list gpus = some_gpus(GPUS);
    for (int i = 0; i < GPUS; i++)
        gpus.items[i].uuid = arena_printf(arena, "unit-%d-%d", getpid(), i);
    struct settings settings = settings_from(_i % 2 ? "policy = nearest" : "policy = first-free");
    struct gpu_set set = gpu_set_build(arena, NULL, &gpus, false, diagnostics);
    struct gpu_groups groups;
    gpu_groups_build(arena, &groups, &settings, &set, &NO_RANK, SHARED_BY_ALL, diagnostics);
    struct policy_choice choice =
        policy_apply(arena, &groups, &RANK("t", 0, RANKS, 0, RANKS), (int[]){0, 0, 9, 9});

    int start[2] = {0}, results[2] = {0}, end[2] = {0}, loads[GPUS] = {0}, group = 0;
    ck_assert(!pipe(start) && !pipe(results) && !pipe(end));
    for (int rank = 0; rank < RANKS; rank++) {
        if (fork())
            continue;
        close(start[1]);
        close(end[1]);
        if (read(start[0], &group, 1) == 0)
            group =
                claim_best(arena, claim_store_of_node(), &groups, &choice, false, 0, diagnostics)
                    .group;
        _exit(write(results[1], &group, sizeof group) < 0 || read(end[0], &group, 1));
    }
    close(start[1]);
    for (int rank = 0; rank < RANKS && read(results[0], &group, sizeof group) > 0; rank++)
        loads[group]++;
    close(end[1]);
    while (wait(NULL) > 0)
        continue;
    ck_assert_str_eq(arena_printf(arena, "%d %d %d %d", loads[0], loads[1], loads[2], loads[3]),
                     "4 4 3 3");
}
