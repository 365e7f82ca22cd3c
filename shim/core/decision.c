#include "decision.h"

#include "admission.h"
#include "affinity.h"
#include "apply.h"
#include "choice.h"
#include "openmp.h"
#include "own_daemon.h"
#include "placement/claim_store.h"
#include "placement/sharing.h"
#include "rank/cpu_peers.h"
#include "rank/job_abort.h"
#include "rank/pool.h"
#include "rank/posted_changes.h"
#include "survey.h"
#include "util/clock.h"
#include "util/helper.h"
#include "util/node_socket.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A copy, since Perl frees the strings of the environment. */
static const char *current_list(struct arena *arena)
{
    return arena_strdup(arena, getenv(VISIBLE_VARIABLE));
}

/* A config file alone must not move every CUDA program on the machine, but `run` shows that this
 * one is meant. */
static bool asks_for_claim(const struct decision *decision)
{
    const struct settings *settings = &decision->node.config.settings;
    const struct value *policy = &settings->of[KEY_POLICY];
    if (diagnostics_failed(&decision->diagnostics))
        return environment_get("GPUAFFINITY_POLICY") ||
               environment_get("GPUAFFINITY_MAX_PER_GPU") ||
               environment_get("GPUAFFINITY_GPU_MEMORY");
    bool is_meant =
        decision->trigger == TRIGGER_RUN || environment_get(TASK_RUNNER_VARIABLE) ||
        (settings_limit(settings) && settings_limit(settings)->origin.layer >= LAYER_VARIABLE);
    return (policy->origin.layer >= LAYER_VARIABLE || is_meant) && policy_needs_claim(policy->word);
}

static struct role find_role(struct decision *decision, const struct occasion *occasion)
{
    struct arena *arena = &decision->arena;
    const struct node *node = &decision->node;
    const struct settings *settings = &node->config.settings;
    struct rank *rank = &decision->placement.rank;
    *rank = rank_detect(arena, settings_name(settings, KEY_LOCAL_RANK_VAR), &decision->diagnostics);
    bool inherits =
        inherited_state_decode(arena, environment_get(STATE_VARIABLE), &decision->inherited);
    struct posted_changes posted =
        posted_changes_find(arena, rank, procfs_local_pid(decision->inherited.writer));
    if (posted.state)
        inherits = inherited_state_decode(arena, posted.state, &decision->inherited);
    /* A run inside a run may have an environment of its own, and must not wait for that one. */
    if (!inherits && asks_for_claim(decision) && rank_is_alone(rank))
        inherits = pool_find_run_above(arena, &decision->inherited);
    bool takes_missed = settings->of[KEY_ENABLE].word != ENABLE_NO && !occasion->program_set_list;
    decision->missed = takes_missed ? posted.missed : (struct env_changes){0};
    struct process_id writer = decision->inherited.writer;
    rank->is_singleton =
        decision->trigger == TRIGGER_MPI && !rank->launcher && !rank->has_unknown_launcher;
    return role_of(&(struct process_facts){
        .trigger = decision->trigger,
        .host = node->names.host,
        .rank = rank,
        .visible = takes_missed ? posted.list : current_list(arena),
        .job = job_of_scheduler(arena),
        .step_has_gpus = environment_get("SLURM_STEP_GPUS"),
        .writer_has_ended = inherits && !procfs_is_running(writer),
        .shares_session = getsid(0) == decision->inherited.session,
        .pool_is_open = !occasion->is_without_cuda && pool_is_open(&decision->inherited),
        .program_set_list = occasion->program_set_list,
        .state = &decision->inherited,
        .launcher_is_below_writer =
            inherits && rank_was_launched_below(arena, rank, procfs_local_pid(writer)),
        .is_launcher = rank_is_launcher(&node->names),
        .is_disabled = settings->of[KEY_ENABLE].word == ENABLE_NO,
        .only_observes =
            config_only_observes(settings, decision->trigger == TRIGGER_RUN &&
                                               diagnostics_failed(&decision->diagnostics)),
        .asks_for_usage = settings->of[KEY_USAGE].word == USAGE_YES,
        .has_bad_settings = diagnostics_failed(&decision->diagnostics),
        .asks_for_claim = asks_for_claim(decision),
        .driver_has_started = driver_has_started(),
    });
}

/* An OpenMP runtime that binds its threads has put the main thread on one core by now, and a
 * pool's worker starts on the cores of its parent's GPU. */
static struct number_set launcher_cpus(struct decision *decision)
{
    struct list list = {0};
    const char *before = decision->inherited.launcher_cpus;
    bool is_narrowed = decision->role.joins_pool
                           ? decision->inherited.cpus != NULL
                           : decision->role.follows_run && decision->node.locality.counts_cores &&
                                 openmp_has_fixed_places();
    if (is_narrowed && before &&
        !list_parse(&decision->arena, LIST_NUMBERS_PER_RANK, before, &list))
        return list_numbers(&decision->arena, &list, list.entries[0]);
    return affinity_get(&decision->arena);
}

static void survey_for_rank(struct decision *decision, const struct sources *sources)
{
    struct node *node = &decision->node;
    const struct rank *rank = &decision->placement.rank;
    bool may_claim =
        rank->local == UNKNOWN || policy_needs_claim(node->config.settings.of[KEY_POLICY].word);

    struct survey survey = {
        .visible = decision->role.visible,
        .rank = rank,
        .cpu_peers = cpu_peers_find(&decision->arena, &node->config.settings, rank),
        .keeps_whole_list = decision->role.has_own_list,
        .ignores_mps = own_daemon_is_named(decision),
        .library_directory = sources->library_directory,
        .nvml_extras =
            (may_claim ? NVML_BUSY : 0) | (decision->trigger == TRIGGER_CUDA ? 0 : NVML_STAY_OPEN)};
    node->limit = decision->role.limit;
    survey_node(&decision->arena, node, &survey, &decision->diagnostics);
    if (node->set.source == SET_DRIVER && node->set.granted.count)
        decision->role.visible =
            current_list(&decision->arena); /* the driver has read it for good */
    if (node->topology)
        decision->cpus = launcher_cpus(decision);
}

/* Where a node's ranks outnumber its GPUs, some may never use one. */
static bool ranks_outnumber_gpus(const struct decision *decision)
{
    const struct gpu_set *set = &decision->node.set;
    const struct placement *placement = &decision->placement;
    if (decision->role.kind != ROLE_RANK)
        return false;
    int ranks =
        placement->choice.gpu_ranks > 0 ? placement->choice.gpu_ranks : placement->rank.local + 1;
    /* A list that is this rank's alone says nothing of how many GPUs the others have. */
    struct arena arena = {0};
    bool is_shared =
        !decision->role.has_own_list &&
        (set->source == SET_INHERITED && set->device_count == 1
             ? list_sharing_of_one_gpu(&arena, &placement->rank, decision->state.original)
             : decision->node.groups.sharing) == SHARED_BY_ALL;
    arena_free(&arena);
    return is_shared && ranks > set->granted.count;
}

enum context_time decision_context_time(const struct decision *decision)
{
    const struct placement *placement = &decision->placement;
    int asked = decision->node.config.settings.of[KEY_CONTEXT].word;
    if (asked == CONTEXT_LAZY || placement->claim.is_taken || !decision->state.view.gpu_count)
        return CONTEXT_NEVER;
    if (asked == CONTEXT_ALWAYS)
        return CONTEXT_BEFORE_MPI;
    /* Of several GPUs in its own list, only the program knows which it will use. */
    if (decision->role.has_own_list && placement->group.count > 1)
        return CONTEXT_NEVER;
    const struct rank *rank = &placement->rank;
    if (placement->group.count && placement->group.gpus[0]->compute_mode == COMPUTE_EXCLUSIVE &&
        decision->placement.mps == MPS_OFF)
        return CONTEXT_IF_NEEDED; /* an idle context would lock others out */
    /* A spawned worker learns its device number from its parent, once MPI has started. */
    if (rank->is_spawned && decision->state.view.selects)
        return CONTEXT_IF_MPI_ASKS;
    return ranks_outnumber_gpus(decision) || process_names_is_interpreter(&decision->node.names)
               ? CONTEXT_ON_DEMAND
               : CONTEXT_BEFORE_MPI;
}

/* The name service may be slow, so it is asked only where the answer is used. */
static void name_job_and_user(struct decision *decision)
{
    const struct settings *settings = &decision->node.config.settings;
    if (!settings_want_report(settings) && !settings->exports.item_count &&
        !settings->cpu_exports.item_count)
        return;
    decision->node.job = job_name(&decision->arena, &decision->placement.rank);
    decision->id = arena_printf(
        &decision->arena, "%016llx",
        text_hash(arena_printf(&decision->arena, "%s %llx %s", decision->node.names.host,
                               text_hash(decision->node.job),
                               procfs_name(&decision->arena, procfs_identify(decision->pid)))));
    decision->node.launch = job_launch_name(&decision->arena, &decision->placement.rank);
    if (decision_is_separate_run(decision) || (decision->task_runner && decision_is_task(decision)))
        decision->node.ensemble = job_ensemble_name(&decision->arena, &decision->placement.rank);
    if (decision->node.ensemble)
        decision->node.task_runner = job_task_runner_name(&decision->arena);
    decision->node.account = job_account(&decision->arena);
    decision->node.attempt = job_attempt(&decision->arena);
    decision->node.user = job_user(&decision->arena);
}

static void find_task_runner(struct decision *decision)
{
    const char *name = environment_get(TASK_RUNNER_VARIABLE);
    if (name && procfs_local_pid(procfs_named(name)) != decision->pid)
        decision->task_runner = arena_strdup(&decision->arena, name);
}

static void find_helpers(struct decision *decision)
{
    find_task_runner(decision);
    const struct inherited_state *run = &decision->inherited;
    bool follows_run = decision->role.follows_run && run->launch_key;
    decision->command = helper_find(&decision->arena, decision->library_directory);
    decision->helper_namespace = follows_run ? run->helper_namespace : procfs_namespace();
    decision->launch_key = follows_run
                               ? strtoull(run->launch_key, NULL, 16)
                               : job_launch_key(&decision->arena, &decision->placement.rank);
}

void decision_prepare(struct decision *decision, const struct occasion *occasion)
{
    const struct sources *sources = occasion->sources;
    struct arena *arena = &decision->arena;
    struct node *node = &decision->node;
    struct diagnostics *diagnostics = &decision->diagnostics;
    decision->trigger = occasion->trigger;
    decision->pid = getpid();
    decision->start_ms = clock_ms();
    decision->waited_ms = UNKNOWN;
    decision->queue.lifeline = -1;
    decision->is_forked = occasion->is_forked;
    decision->library_directory = sources->library_directory;
    decision->waits_for_peers = occasion->trigger == TRIGGER_MPI;
    if (config_is_switched_off(sources)) {
        decision->role = (struct role){.kind = ROLE_NONE, .visible = current_list(arena)};
        return;
    }
    node->names = occasion->names ? *occasion->names : process_names_of_this_process(arena);
    config_load(arena, &node->config, sources, &node->names, diagnostics);
    diagnostics_free(&node->config.excused);
    decision->role = find_role(decision, occasion);

    decision->only_books =
        occasion->library_follows && sharing_spreads_tasks(&node->config.settings);

    enum role_kind kind = decision->role.kind;
    if (kind != ROLE_RANK) /* only a rank answers for the settings */
        diagnostics_free(diagnostics);
    if (decision_is_placed(decision) || kind == ROLE_OBSERVED)
        find_helpers(decision);
    if (kind == ROLE_RANK || kind == ROLE_OBSERVED)
        name_job_and_user(decision);
    if (kind == ROLE_RANK && !diagnostics_failed(diagnostics))
        survey_for_rank(decision, sources);
    else if (kind == ROLE_CHILD)
        driver_open(arena, &node->driver, diagnostics);
    else if (kind == ROLE_TOO_LATE && decision->placement.rank.launcher)
        diagnostics_warn(
            diagnostics, SCOPE_NODE, "too-late",
            "CUDA was started before a GPU could be chosen, so ranks are left where they are",
            "put libgpuaffinity.so first in LD_PRELOAD, or start each rank with 'gpuaffinity run'");
}

static void choose(struct decision *decision)
{
    struct rank rank = decision->placement.rank;
    struct choice_input input = {.node = &decision->node,
                                 .rank = &rank,
                                 .cpus = decision->cpus,
                                 .list = decision->role.visible,
                                 .has_own_list = decision->role.has_own_list,
                                 .inherited = &decision->inherited,
                                 .store = claim_store_of_node(),
                                 .held = decision->role.has_own_list
                                             ? (struct held_claim){0}
                                             : admission_get_claim(decision),
                                 .start_daemon = own_daemon_start,
                                 .data = decision};
    if (diagnostics_failed(&decision->diagnostics))
        decision_deliver(decision);
    decision->placement = choice_make(&decision->arena, &input, &decision->diagnostics);
}

void decision_commit(struct decision *decision)
{
    decision_deliver(decision);
    if (decision->role.kind == ROLE_CHILD) {
        decision->state = decision->inherited;
        env_changes_publish(&decision->missed);
    } else if (decision->role.kind != ROLE_RANK) {
        apply_nothing(decision);
    } else {
        choose(decision);
        apply_placement(decision);
        admission_hand_over(decision);
        decision_deliver(decision);
    }
}

void decision_close_pool(struct decision *decision)
{
    admission_close_pool(decision);
    decision_deliver(decision);
}

static bool is_first_with_a_gpu(const struct decision *decision)
{
    const struct rank *rank = &decision->placement.rank;
    struct arena arena = {0};
    bool is_first = true;
    for (int local = 0; is_first && local < rank->local; local++) {
        struct rank peer = rank_peer(rank, local);
        is_first = policy_apply(&arena, &decision->node.groups, &peer, NULL).is_cpu_only;
    }
    arena_free(&arena);
    return is_first;
}

void decision_let_peer_speak(void)
{
    enum { GRACE_MS = 200 };
    poll(NULL, 0, GRACE_MS);
}

static bool is_first_to_meet(struct decision *decision, const char *code)
{
    bool is_first = job_show_lasting_marker(&decision->placement.rank, code, decision->command);
    decision->peer_speaks |= !is_first;
    return is_first;
}

static bool is_ours_to_print(const struct diagnostic *diagnostic, void *data)
{
    struct decision *decision = data;
    const struct rank *rank = &decision->placement.rank;
    /* After `run`, the library comes upon the same problems again. */
    if (decision->role.follows_run && diagnostic->level != LEVEL_ERROR &&
        decision->inherited.warned &&
        text_matches_any(decision->inherited.warned, diagnostic_mark(&decision->arena, diagnostic)))
        return false;
    if (diagnostic->scope == SCOPE_RANK && diagnostic->level != LEVEL_ERROR)
        return true;
    if (diagnostic->scope == SCOPE_SOME_RANKS)
        return is_first_to_meet(decision, diagnostic->code);
    /* The lowest rank speaks where it can, so that a job prints the same each time. */
    bool is_lowest = diagnostic->scope == SCOPE_GPU_RANKS
                         ? !decision->waits_for_peers || is_first_with_a_gpu(decision)
                         : rank->local <= 0;
    return (is_lowest || diagnostic->level == LEVEL_ERROR || diagnostic->is_left_to_peer) &&
           job_show_marker(rank, diagnostic->cause);
}

void decision_deliver(struct decision *decision)
{
    if (decision->role.kind == ROLE_OBSERVED)
        return;
    struct arena *arena = &decision->arena;
    /* Where a `run` before a wrapper hid GPUs, the cure must reach the wrapper too. */
    struct cure_target target =
        config_cure_target(arena, &decision->node.config,
                           decision->role.limit && !text_same(decision->inherited.program,
                                                              decision->node.names.program)
                               ? NULL
                               : decision->node.names.program);
    struct print_options options = {
        report_speaker(arena, decision->node.names.host, &decision->placement.rank),
        settings_strict(arena, &decision->node.config.settings), is_ours_to_print, decision,
        &target};
    if (diagnostics_print(&decision->diagnostics, &options))
        return;
    if (decision->peer_speaks)
        decision_let_peer_speak();
    job_abort(STATUS_MISTAKE);
}

void decision_deliver_unspoken(struct decision *decision)
{
    decision->waits_for_peers = false;
    for (int i = 0; i < decision->diagnostics.count; i++)
        decision->diagnostics.items[i].is_printed &=
            !decision->diagnostics.items[i].is_left_to_peer;
    decision_deliver(decision);
}

void decision_write_report(struct decision *decision, const struct report *report)
{
    report_write(&decision->arena, report, &decision->diagnostics);
    decision_deliver(decision);
}

bool decision_take_report_turn(const struct decision *decision)
{
    if (!decision->role.follows_run)
        return true;
    struct arena arena = {0};
    int connection = node_socket_call(
        arena_printf(&arena, SOCKET_REPORT, procfs_name(&arena, decision->inherited.writer)));
    close(connection);
    arena_free(&arena);
    return connection >= 0 || !decision->inherited.reported || decision->role.joins_pool;
}

struct report decision_report(struct arena *arena, const struct decision *decision)
{
    struct report report =
        report_of_choice(&decision->node, &decision->placement, decision->role.visible,
                         decision->cpus, &decision->diagnostics);
    report.id = decision->id;
    report.pid = decision->pid;
    report.is_observed = decision->role.kind == ROLE_OBSERVED;
    report.waited_ms = decision->waited_ms;
    report.found = decision->queue.answer.found;
    report.wanted_mib = decision->wanted_mib;
    /* An OpenMP runtime that we told to bind has narrowed this thread's CPUs. */
    if (!decision->state.defaults[DEFAULT_BIND] || !decision->cpus.count)
        report.affinity = affinity_get(arena);
    return report;
}
