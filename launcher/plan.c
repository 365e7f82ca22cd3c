/* gpuaffinity plan: works the plan out, with the code that decides for real ranks. */
#include "plan.h"

#include "executable.h"
#include "options.h"
#include "paper_board.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_GPUS = 1024 };

static struct subject plan_subject(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const char *program = invocation->options[OPTION_PROGRAM];
    struct subject subject = {.host = subject_host(arena)};
    if (program) {
        const char *path = executable_find(arena, program);
        struct executable executable = executable_read(arena, path ? path : program);
        subject = executable_subject(arena, &executable, (const char *[]){program, NULL});
        subject.libraries = executable_libraries(arena, &executable, &(struct names){0});
    }
    if (invocation->options[OPTION_HOST])
        subject.host = invocation->options[OPTION_HOST];
    return subject;
}

/* The GPUs of --topology, or as many nameless ones as --gpus says. */
static struct gpus imagined_gpus(const struct invocation *invocation,
                                 const struct topology *topology)
{
    int most = topology ? topology->gpu_count : MOST_GPUS;
    int count =
        invocation->options[OPTION_GPUS] ? options_count(invocation, OPTION_GPUS, 0, most) : most;
    struct gpus gpus = {arena_alloc(invocation->arena, count, sizeof(struct gpu)), count};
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
    _exit(STOP_STATUS);
}

/* hwloc trusts its XML, and crashes on some that is damaged. */
static const struct topology *load_recording(const struct invocation *invocation, const char *xml)
{
    struct arena *arena = invocation->arena;
    const char *problem = NULL;
    crash_message =
        arena_printf(arena, "gpuaffinity: error: %s\n", topology_damage_message(arena, xml));
    signal(SIGSEGV, blame_the_file);
    signal(SIGABRT, blame_the_file);
    const struct topology *topology =
        topology_load(arena, invocation->sources.library_directory, xml, true, &problem);
    signal(SIGSEGV, SIG_DFL);
    signal(SIGABRT, SIG_DFL);
    if (!topology)
        command_fail(invocation, STOP_STATUS, "%s", problem);
    return topology;
}

static void imagine_node(const struct invocation *invocation, struct plan *plan,
                         const struct rank *any_rank)
{
    struct node *node = &plan->node;
    const char *xml = invocation->options[OPTION_TOPOLOGY];
    plan->topology = xml ? load_recording(invocation, xml) : NULL;
    struct gpus gpus = imagined_gpus(invocation, plan->topology);
    node->set = set_build(getenv(VISIBLE_VARIABLE), &gpus, false, &plan->notes);
    scheme_build(&node->scheme, &node->config.settings, &node->set, any_rank, &plan->notes);

    enum key key = locality_needed_by(&node->config.settings, &node->scheme);
    if (!xml && key != KEY_COUNT)
        node_warn_no_locality(
            node, key, "--gpus does not say how the node is wired; use --topology", &plan->notes);
}

static void survey_node(const struct invocation *invocation, struct plan *plan,
                        const struct rank *any_rank)
{
    struct node *node = &plan->node;
    const char *directory = invocation->sources.library_directory, *problem = NULL;
    driver_open(&node->driver, &plan->notes);
    if (!node_find_gpus(node, getenv(VISIBLE_VARIABLE), any_rank, 0, &plan->notes))
        return;
    if (locality_needed_by(&node->config.settings, &node->scheme) != KEY_COUNT)
        plan->topology = node_load_topology(node, directory, true, &plan->notes);
    else if (node->set.usable.count &&
             (!invocation->options[OPTION_JSON] || invocation->options[OPTION_RANK_CPUS]))
        plan->topology = topology_load(invocation->arena, directory, NULL, true, &problem);
}

static void read_rank_cpus(const struct invocation *invocation, struct plan *plan)
{
    struct arena *arena = invocation->arena;
    const char *text = invocation->options[OPTION_RANK_CPUS];
    struct list list = {0};
    const char *problem = text ? list_parse(arena, LIST_NUMBERS_PER_RANK, text, &list) : NULL;
    if (problem)
        command_fail(invocation, STOP_STATUS,
                     "--rank-cpus %s: %s; use CPUs per local rank, such as 0-15:16-31",
                     text_quote(arena, text), problem);
    if (text && plan->topology) {
        struct numbers existing = topology_all_cpus(arena, plan->topology);
        for (int i = 0; i < list.item_count; i++)
            if (!numbers_contain(&existing, list.items[i].number))
                command_fail(invocation, STOP_STATUS,
                             "--rank-cpus %s: the node has no CPU %d; use CPUs from %s",
                             text_quote(arena, text), list.items[i].number,
                             numbers_format(arena, &existing));
    }
    for (int i = 0; list.entry_count && i < plan->rank_count; i++)
        plan->ranks[i].launcher_cpus = i < list.entry_count
                                           ? list_numbers(arena, &list, list.entries[i])
                                           : plan->ranks[i % list.entry_count].launcher_cpus;
}

static struct rank rank_at(const struct plan *plan, int local)
{
    return (struct rank){NULL, local, plan->rank_count, local, plan->rank_count};
}

static void decide_all(const struct invocation *invocation, struct plan *plan)
{
    struct node *node = &plan->node;
    struct board *board = paper_board_new(invocation->arena);
    struct rank first = rank_at(plan, 0);
    if (plan->notes.error ||
        !locality_build(&node->locality, node->set.usable.count ? plan->topology : NULL,
                        &node->config.settings, &node->scheme, &first, &plan->notes))
        return;
    for (int i = 0; i < plan->rank_count; i++) {
        struct planned_rank *planned = &plan->ranks[i];
        struct rank rank = rank_at(plan, i);
        planned->notes.arena = invocation->arena;
        planned->outcome = outcome_decide(node, &rank, &planned->launcher_cpus, board,
                                          (struct held_claim){0}, &planned->notes);
        outcome_check_strict(node, &planned->outcome, &plan->notes);
    }
    for (int i = 0; i < plan->notes.count; i++)
        if (plan->notes.items[i].kind != NOTE_REPORT &&
            node->config.settings.of[KEY_STRICT].word == STRICT_YES)
            notes_fail(&plan->notes, "the warning above stops the job, because of %s",
                       settings_cite(invocation->arena, &node->config.settings, KEY_STRICT));
}

static void add_json(struct text *text, const struct plan *plan)
{
    const char *inherited = getenv(VISIBLE_VARIABLE);
    for (int i = 0; i < plan->rank_count; i++) {
        const struct outcome *outcome = &plan->ranks[i].outcome;
        struct notes notes = {.arena = text->arena};
        notes_merge(&notes, &plan->notes);
        notes_merge(&notes, &plan->ranks[i].notes);
        report_json(text, &(struct report){&plan->node, outcome, &notes, UNKNOWN,
                                           outcome->visible ? outcome->visible : inherited,
                                           outcome->group, CONTEXT_NOT_YET});
    }
}

int command_plan(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    if (!invocation->options[OPTION_RANKS])
        command_fail(invocation, STOP_STATUS,
                     "'plan' needs the number of ranks on the node, as in 'gpuaffinity plan -n 8'");
    struct plan plan = {.notes.arena = arena, .node.subject = plan_subject(invocation)};
    plan.rank_count = options_count(invocation, OPTION_RANKS, 1, LIST_LIMIT);
    plan.ranks = arena_alloc(arena, plan.rank_count, sizeof *plan.ranks);

    const struct settings *settings = &plan.node.config.settings;
    struct text text = text_new(arena);
    config_load(&plan.node.config, &invocation->sources, &plan.node.subject, &plan.notes);
    if (settings->of[KEY_ENABLE].word == ENABLE_NO &&
        (!plan.notes.error || config_is_switched_off(&invocation->sources))) {
        if (!invocation->options[OPTION_JSON]) /* no rank would report */
            text_printf(&text, "Ranks are left alone: %s\n",
                        settings_cite(arena, settings, KEY_ENABLE));
        command_print(invocation, &text);
        return 0;
    }

    struct rank any_rank = rank_at(&plan, UNKNOWN);
    bool is_imagined = invocation->options[OPTION_GPUS] || invocation->options[OPTION_TOPOLOGY];
    (is_imagined ? imagine_node : survey_node)(invocation, &plan, &any_rank);
    read_rank_cpus(invocation, &plan);
    decide_all(invocation, &plan);
    command_deliver(invocation, &plan.notes);
    (invocation->options[OPTION_JSON] ? add_json : plan_show)(&text, &plan);
    command_print(invocation, &text);
    return 0;
}
