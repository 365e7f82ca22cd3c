/* gpuaffinity plan: works the plan out, with the code that decides for real ranks. */
#include "plan.h"

#include "core/survey.h"
#include "executable.h"
#include "memory_claim_store.h"
#include "options.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_GPUS = 1024 };

static struct process_names plan_names(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const char *program = invocation->options[OPTION_PROGRAM];
    struct process_names names = {.host = process_names_host(arena)};
    if (program) {
        const char *path = executable_find(arena, program);
        struct executable executable = executable_read(arena, path ? path : program);
        names = executable_names(arena, &executable, (const char *[]){program, NULL});
        names.libraries = executable_libraries(arena, &executable, &(struct string_list){0});
    }
    if (invocation->options[OPTION_HOST])
        names.host = invocation->options[OPTION_HOST];
    return names;
}

/* The GPUs of --topology, or as many nameless ones as --gpus says. */
static struct gpu_list imagined_gpus(const struct invocation *invocation,
                                     const struct topology *topology)
{
    int most = topology ? topology->gpu_count : MOST_GPUS;
    int count =
        invocation->options[OPTION_GPUS] ? options_count(invocation, OPTION_GPUS, 0, most) : most;
    struct gpu_list gpus = {arena_alloc(invocation->arena, count, sizeof(struct gpu)), count};
    for (int i = 0; i < count; i++) {
        struct pci_device device = topology ? topology->gpus[i] : (struct pci_device){0};
        gpus.items[i] =
            (struct gpu){.index = i, .uuid = device.uuid, .pci = device.pci, .name = device.name};
    }
    return gpus;
}

static const char *crash_message;

static void blame_the_file(int signal_number)
{
    (void)signal_number;
    (void)!write(STDERR_FILENO, crash_message, strlen(crash_message));
    _exit(STATUS_MISTAKE);
}

/* hwloc trusts its XML, and crashes on some that is damaged. */
static const struct topology *load_recording(const struct invocation *invocation, const char *xml)
{
    struct arena *arena = invocation->arena;
    struct diagnostics damaged = {0}, diagnostics = {0};
    topology_fail_as_damaged(arena, xml, &damaged);
    crash_message =
        arena_printf(arena, "gpuaffinity: error: %s\n", diagnostic_text(arena, &damaged.error));
    signal(SIGSEGV, blame_the_file);
    signal(SIGABRT, blame_the_file);
    const struct topology *topology =
        topology_load(arena, invocation->sources.library_directory, xml, true, &diagnostics);
    signal(SIGSEGV, SIG_DFL);
    signal(SIGABRT, SIG_DFL);
    command_deliver(invocation, &diagnostics, NULL);
    return topology;
}

static struct rank rank_at(const struct plan *plan, int local)
{
    return (struct rank){NULL, local, plan->rank_count, local, plan->rank_count};
}

static void find_node(const struct invocation *invocation, struct plan *plan)
{
    const char *const *options = invocation->options;
    struct rank first = rank_at(plan, 0);
    struct survey survey = {.visible = getenv(VISIBLE_VARIABLE),
                            .rank = &first,
                            .library_directory = invocation->sources.library_directory,
                            .is_for_all_ranks = true,
                            .wants_topology = !options[OPTION_JSON] || options[OPTION_RANK_CPUS]};
    struct gpu_list gpus = {0};
    if (options[OPTION_TOPOLOGY])
        survey.other_topology = load_recording(invocation, options[OPTION_TOPOLOGY]);
    if (options[OPTION_TOPOLOGY] || options[OPTION_GPUS]) {
        gpus = imagined_gpus(invocation, survey.other_topology);
        survey.other_gpus = &gpus;
    }
    survey_node(invocation->arena, &plan->node, &survey, &plan->diagnostics);
}

static void read_rank_cpus(const struct invocation *invocation, struct plan *plan)
{
    struct arena *arena = invocation->arena;
    const char *text = invocation->options[OPTION_RANK_CPUS];
    struct list list = {0};
    const char *problem = text ? list_parse(arena, LIST_NUMBERS_PER_RANK, text, &list) : NULL;
    if (problem)
        command_fail(invocation, STATUS_MISTAKE,
                     arena_printf(arena, "--rank-cpus %s: %s", text_quote(arena, text), problem),
                     "use CPUs per local rank, such as 0-15:16-31");
    if (text && plan->node.topology) {
        struct number_set existing = topology_all_cpus(arena, plan->node.topology);
        for (int i = 0; i < list.item_count; i++)
            if (!number_set_contains(&existing, list.items[i].number))
                command_fail(
                    invocation, STATUS_MISTAKE,
                    arena_printf(arena, "--rank-cpus %s: the node has no CPU %d",
                                 text_quote(arena, text), list.items[i].number),
                    arena_printf(arena, "use CPUs from %s", number_set_format(arena, &existing)));
    }
    for (int i = 0; list.entry_count && i < plan->rank_count; i++)
        plan->ranks[i].launcher_cpus = i < list.entry_count
                                           ? list_numbers(arena, &list, list.entries[i])
                                           : plan->ranks[i % list.entry_count].launcher_cpus;
}

static void decide_all(struct arena *arena, struct plan *plan)
{
    struct claim_store *store = memory_claim_store_new(arena);
    for (int i = 0; i < plan->rank_count && !diagnostics_failed(&plan->diagnostics); i++) {
        struct planned_rank *planned = &plan->ranks[i];
        struct rank rank = rank_at(plan, i);
        planned->placement = placement_decide(arena, &plan->node, &rank, &planned->launcher_cpus,
                                              store, (struct held_claim){0}, &planned->diagnostics);
        placement_check_strict(arena, &plan->node, &planned->placement, &plan->diagnostics);
    }
}

static void add_json(struct text *text, const struct plan *plan)
{
    const char *inherited = getenv(VISIBLE_VARIABLE);
    for (int i = 0; i < plan->rank_count; i++) {
        const struct placement *placement = &plan->ranks[i].placement;
        struct diagnostics diagnostics = {0};
        diagnostics_merge(&diagnostics, &plan->diagnostics);
        diagnostics_merge(&diagnostics, &plan->ranks[i].diagnostics);
        report_json(text, &(struct report){&plan->node, placement, &diagnostics, UNKNOWN,
                                           placement->visible ? placement->visible : inherited,
                                           placement->group, CONTEXT_NOT_YET});
        diagnostics_free(&diagnostics);
    }
}

int command_plan(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    if (!invocation->options[OPTION_RANKS])
        command_fail(invocation, STATUS_MISTAKE, "'plan' needs the number of ranks on the node",
                     "write it as in 'gpuaffinity plan -n 8'");
    struct plan plan = {.node.names = plan_names(invocation)};
    plan.rank_count = options_count(invocation, OPTION_RANKS, 1, LIST_LIMIT);
    plan.ranks = arena_alloc(arena, plan.rank_count, sizeof *plan.ranks);

    const struct settings *settings = &plan.node.config.settings;
    struct text text = text_new(arena);
    config_load(arena, &plan.node.config, &invocation->sources, &plan.node.names,
                &plan.diagnostics);
    if (settings->of[KEY_ENABLE].word == ENABLE_NO &&
        (!diagnostics_failed(&plan.diagnostics) || config_is_switched_off(&invocation->sources))) {
        if (!invocation->options[OPTION_JSON]) /* no rank would report */
            text_printf(&text, "Ranks are left alone: %s\n",
                        settings_cite(arena, settings, KEY_ENABLE));
        command_print(invocation, &text);
        return 0;
    }

    find_node(invocation, &plan);
    read_rank_cpus(invocation, &plan);
    decide_all(arena, &plan);
    command_deliver(invocation, &plan.diagnostics, settings_strict(arena, settings));
    (invocation->options[OPTION_JSON] ? add_json : plan_show)(&text, &plan);
    command_print(invocation, &text);
    return 0;
}
