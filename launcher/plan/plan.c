#include "plan.h"

#include "plan_launcher.h"
#include "plan_show.h"

#include "common/executable.h"
#include "common/memory_claim_store.h"
#include "common/options.h"
#include "core/choice.h"
#include "core/survey.h"
#include "findings/findings_show.h"
#include "findings/record_of.h"
#include "placement/sharing.h"
#include "rank/job.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_GPUS = 1024 };

static struct process_names plan_names(const struct invocation *invocation,
                                       const struct invocation *part)
{
    struct arena *arena = invocation->arena;
    const char *program = part->arguments[0] ? part->arguments[0] : part->options[OPTION_PROGRAM];
    struct process_names names = {.host = process_names_host(arena)};
    if (program) {
        const char *path = file_find_program(arena, program),
                   **argv = arena_alloc(arena, 2, sizeof *argv);
        argv[0] = program;
        argv = part->arguments[0] ? (const char **)part->arguments : argv;
        struct executable executable = executable_read(arena, path ? path : program);
        names = executable_names(arena, &executable, argv);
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
    struct gpu_list gpus = {arena_alloc(invocation->arena, count, sizeof(struct gpu)),
                            .count = count};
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
    return plan->is_separate_run ? NO_RANK
                                 : RANK(NULL, local, plan->rank_count, local, plan->rank_count);
}

/* What the ranks would learn from each other: see rank/cpu_peers.h. */
static struct number_set cpu_peers_of(struct arena *arena, const struct plan *plan,
                                      const struct plan_part *own)
{
    struct number_set ranks = {0};
    if (own->node.config.settings.of[KEY_POLICY].word != POLICY_BLOCK)
        return ranks;
    for (const struct plan_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
        for (int i = 0; part->node.config.settings.of[KEY_CPU_RANKS].word == CPU_RANKS_ALL &&
                        i < part->rank_count;
             i++)
            number_set_add(arena, &ranks, part->first_rank + i);
    return ranks;
}

static void find_node(const struct invocation *invocation, const struct plan *plan,
                      struct plan_part *part)
{
    const char *const *options = invocation->options;
    struct rank first = rank_at(plan, part->first_rank);
    struct survey survey = {.visible = getenv(VISIBLE_VARIABLE),
                            .rank = &first,
                            .cpu_peers = cpu_peers_of(invocation->arena, plan, part),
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
    survey_node(invocation->arena, &part->node, &survey, &part->diagnostics);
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
    if (text && plan->parts->node.topology) {
        struct number_set existing = topology_all_cpus(arena, plan->parts->node.topology);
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

/* Prints the warnings that the part's ranks would, and stops where they would. */
static void decide_part(const struct invocation *invocation, struct plan *plan,
                        const struct plan_part *part, struct claim_store *store)
{
    struct arena *arena = invocation->arena;
    struct diagnostics of_all = {0};
    struct choice_input input = {.node = &part->node,
                                 .list = getenv(VISIBLE_VARIABLE),
                                 .store = store,
                                 .sharer_counts =
                                     arena_alloc(arena, part->node.groups.count, sizeof(int))};
    diagnostics_merge(&of_all, &part->diagnostics);
    for (int i = part->first_rank;
         i < part->first_rank + part->rank_count && !diagnostics_failed(&of_all); i++) {
        struct planned_rank *planned = &plan->ranks[i];
        struct rank rank = rank_at(plan, i);
        input.rank = &rank;
        input.cpus = planned->launcher_cpus;
        planned->part = part;
        planned->placement = plan_leaves_alone(part)
                                 ? (struct placement){.rank = rank}
                                 : choice_make(arena, &input, &planned->diagnostics);
        for (int j = 0; j < planned->diagnostics.count; j++)
            if (planned->diagnostics.items[j].level != LEVEL_NOTE)
                diagnostics_add(&of_all, planned->diagnostics.items[j]);
        of_all.error = planned->diagnostics.error;
    }
    command_deliver(invocation, &of_all, settings_strict(arena, &part->node.config.settings));
}

/* Judges the report that each rank would write, and adds that to `json` unless it is NULL. */
static void judge(struct arena *arena, struct plan *plan, struct text *json)
{
    const struct topology *topology = plan->parts->node.topology;
    int node_cpus = topology ? topology_all_cpus(arena, topology).count : UNKNOWN;
    struct records records = {arena_alloc(arena, plan->rank_count, sizeof(struct record)), 0};
    for (const struct planned_rank *rank = plan->ranks; rank < plan->ranks + plan->rank_count;
         rank++) {
        struct diagnostics diagnostics = {0};
        if (plan_leaves_alone(rank->part)) /* it reports nothing that can be foreseen */
            continue;
        diagnostics_merge(&diagnostics, &rank->part->diagnostics);
        diagnostics_merge(&diagnostics, &rank->diagnostics);
        struct report report =
            report_of_choice(&rank->part->node, &rank->placement, getenv(VISIBLE_VARIABLE),
                             rank->launcher_cpus, &diagnostics);
        records.items[records.count++] = record_of_report(arena, &report, node_cpus);
        if (json)
            report_json(json, &report);
        diagnostics_free(&diagnostics);
    }
    if (records.count)
        plan->judged = rules_judge(arena, records);
}

static void set_variables(const struct invocation *invocation)
{
    for (int i = 0; i < invocation->assignments.count; i++) {
        const char *assignment = invocation->assignments.items[i];
        size_t length = list_variable_length(assignment);
        if (!length || assignment[length] != '=')
            command_fail(invocation, STATUS_MISTAKE,
                         arena_printf(invocation->arena, "--env %s is not NAME=VALUE",
                                      text_quote(invocation->arena, assignment)),
                         "write it as in --env SLURM_JOB_PARTITION=a100");
        putenv((char *)assignment);
    }
}

/* Whether the line, given to `run`, would start a process that claims a GPU for itself. */
static bool is_separate_run(const struct invocation *invocation, const struct plan_part *part)
{
    bool had_launcher = invocation->sources.is_for_run;
    return !had_launcher && !invocation->next_part && part->rank_count == 1 &&
           (invocation->arguments[0] || !invocation->options[OPTION_RANKS]) &&
           sharing_is_separate_run(&part->node.config.settings, &NO_RANK);
}

static void read_parts(const struct invocation *invocation, struct plan *plan)
{
    struct arena *arena = invocation->arena;
    for (const struct invocation *words = invocation; words; words = words->next_part) {
        struct plan_part part = {.node.names = plan_names(invocation, words),
                                 .first_rank = plan->rank_count};
        struct sources sources = invocation->sources;
        sources.is_for_run |= !words->options[OPTION_RANKS];
        config_load(arena, &part.node.config, &sources, &part.node.names, &part.diagnostics);
        part.rank_count = words->options[OPTION_RANKS]
                              ? options_count(words, OPTION_RANKS, 1, LIST_LIMIT - plan->rank_count)
                              : 1;
        plan->is_separate_run = is_separate_run(invocation, &part);
        if (!words->options[OPTION_RANKS] && !plan->is_separate_run)
            command_fail(
                invocation, STATUS_MISTAKE, "'plan' needs the number of ranks on the node",
                invocation->next_part
                    ? "write it for each part, as in 'gpuaffinity plan -n 4 ./atmo : -n 12 ./ocean'"
                    : "write it as in 'gpuaffinity plan -n 8'");
        if (config_only_observes(&part.node.config.settings, false))
            diagnostics_free(&part.diagnostics); /* that holds whatever else is broken */
        if (part.node.config.settings.exports.item_count ||
            part.node.config.settings.cpu_exports.item_count) {
            part.node.job = job_name(arena, &NO_RANK);
            part.node.user = job_user(arena);
        }
        plan->rank_count += part.rank_count;
        ARENA_PUSH(arena, plan->parts, plan->part_count, part);
    }
    plan->ranks = arena_alloc(arena, plan->rank_count, sizeof *plan->ranks);
}

int command_plan(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct plan plan = {0};
    struct text text = text_new(arena);
    if (options_name_launcher(arena, invocation->arguments))
        invocation = plan_launcher_translate(invocation);
    set_variables(invocation);
    read_parts(invocation, &plan);
    if (plan.part_count == 1 && plan_leaves_alone(plan.parts) &&
        !diagnostics_failed(&plan.parts->diagnostics)) {
        const struct settings *settings = &plan.parts->node.config.settings;
        const struct value *enable = &settings->of[KEY_ENABLE];
        if (!invocation->options[OPTION_JSON])
            text_printf(
                &text, "Ranks are left alone: %s\n%s", settings_cite(arena, settings, KEY_ENABLE),
                enable->word == ENABLE_OBSERVE && enable->origin.layer == LAYER_SITE
                    ? "Under 'gpuaffinity run' they are placed; add --enable yes to see how.\n"
                    : "");
        command_print(invocation, &text);
        return 0;
    }

    for (int i = 0; i < plan.part_count; i++)
        find_node(invocation, &plan, &plan.parts[i]);
    read_rank_cpus(invocation, &plan);
    struct claim_store *store = memory_claim_store_new(arena);
    for (int i = 0; i < plan.part_count; i++)
        decide_part(invocation, &plan, &plan.parts[i], store);
    bool as_json = invocation->options[OPTION_JSON];
    judge(arena, &plan, as_json ? &text : NULL);
    if (!as_json)
        plan_show(&text, &plan);
    struct text findings = text_new(arena);
    findings_show(as_json ? &findings : &text, &plan.judged.findings);
    command_print(invocation, &text);
    file_write(STDERR_FILENO, findings.data);
    return 0;
}
