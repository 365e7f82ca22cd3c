#include "affinity.h"

#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MASK_BITS = 8192, /* the kernel's largest NR_CPUS */
    WORD_BITS = sizeof(unsigned long) * CHAR_BIT,
    POLICY_PREFERRED = 1,
    POLICY_BIND = 2,
    POLICY_INTERLEAVE = 3,
    POLICY_PREFERRED_MANY = 5,
};

struct mask {
    unsigned long words[MASK_BITS / WORD_BITS];
};

static struct mask mask_of(const struct number_set *numbers)
{
    struct mask mask = {0};
    for (int i = 0; i < numbers->count && numbers->items[i] < MASK_BITS; i++)
        mask.words[numbers->items[i] / WORD_BITS] |= 1UL << numbers->items[i] % WORD_BITS;
    return mask;
}

static struct number_set affinity_of(struct arena *arena, int pid)
{
    struct mask mask = {0};
    struct number_set cpus = {0};
    sched_getaffinity(pid, sizeof mask, (cpu_set_t *)&mask);
    for (int cpu = 0; cpu < MASK_BITS; cpu++)
        if (mask.words[cpu / WORD_BITS] >> cpu % WORD_BITS & 1)
            number_set_add(arena, &cpus, cpu);
    return cpus;
}

struct number_set affinity_get(struct arena *arena)
{
    return affinity_of(arena, getpid());
}

int affinity_count_on_node(struct arena *arena)
{
    return affinity_of(arena, 1).count;
}

/* Returns 0 or an errno value. */
static int move_threads(const struct mask *mask)
{
    if (sched_setaffinity(0, sizeof *mask, (const cpu_set_t *)mask) != 0)
        return errno;
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return errno;
    int error = 0, thread = 0;
    for (struct dirent *entry; (entry = readdir(threads));)
        if (text_to_number(entry->d_name, &thread) &&
            sched_setaffinity(thread, sizeof *mask, (const cpu_set_t *)mask) != 0 && errno != ESRCH)
            error = errno;
    closedir(threads);
    return error;
}

bool affinity_set(struct arena *arena, const struct number_set *cpus,
                  struct diagnostics *diagnostics)
{
    struct mask mask = mask_of(cpus);
    int error = move_threads(&mask);
    if (error)
        diagnostics_prescribe(diagnostics, SCOPE_RANK, "bind-failed",
                              arena_printf(arena, "cannot move to CPUs %s: %s",
                                           number_set_format(arena, cpus), strerror(error)),
                              (struct cure){.settings = "cpus = keep",
                                            .advice = "ask the scheduler for those cores"});
    return !error;
}

bool affinity_set_memory(struct arena *arena, const struct number_set *nodes,
                         enum memory_policy policy, struct diagnostics *diagnostics)
{
    /* Before Linux 5.15 only one node can be preferred, and the kernel takes the first. */
    struct mask mask = mask_of(nodes);
    int mode = policy == MEMORY_BIND         ? POLICY_BIND
               : policy == MEMORY_INTERLEAVE ? POLICY_INTERLEAVE
                                             : POLICY_PREFERRED;
    if ((policy == MEMORY_PREFER && nodes->count > 1 &&
         syscall(SYS_set_mempolicy, POLICY_PREFERRED_MANY, &mask, MASK_BITS) == 0) ||
        syscall(SYS_set_mempolicy, mode, &mask, MASK_BITS) == 0)
        return true;
    const char *reason = strerror(errno);
    diagnostics_prescribe(
        diagnostics, SCOPE_RANK, "bind-failed",
        arena_printf(arena, "cannot %s the memory of NUMA node %s: %s",
                     setting_table[KEY_MEMORY_POLICY].words[policy],
                     number_set_format(arena, nodes), reason),
        (struct cure){.settings = "memory = keep",
                      .advice = "let the job use that node and call set_mempolicy"});
    return false;
}
