#include "run.h"

#include "common/executable.h"
#include "common/self.h"
#include "core/decision.h"
#include "core/ensemble_list.h"
#include "core/sampling.h"
#include "ensemble.h"
#include "forward.h"
#include "gpu/vendor_allocation.h"
#include "tasks_verdict.h"
#include "util/helper.h"
#include "util/node_socket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* A section for the real program may ask for it too, unless a later layer says otherwise. */
static bool may_size_memory(const struct invocation *invocation, const struct process_names *names)
{
    struct config config = {0};
    struct diagnostics repeated = {0};
    config_load(invocation->arena, &config, &invocation->sources, names, &repeated);
    const struct settings *settings = &config.settings;
    bool may = settings->of[KEY_GPU_MEMORY].word == LIMIT_AUTO;
    for (enum key key = KEY_MAX_PER_GPU; key <= KEY_GPU_MEMORY; key++)
        may |= settings_mention(settings, key, LIMIT_AUTO) &&
               settings->of[key].origin.layer < LAYER_VARIABLE;
    return may;
}

static void preload(const struct invocation *invocation, bool with_allocation_module)
{
    struct arena *arena = invocation->arena;
    struct diagnostics diagnostics = {0};
    if (!self_can_preload(arena, invocation->sources.library_directory, &diagnostics))
        command_deliver(invocation, &diagnostics, NULL);
    struct string_list others = self_preloaded(arena);
    struct text list = text_new(arena);
    text_printf(&list, "%s/" LIBRARY_NAME, invocation->sources.library_directory);
    const char *module =
        arena_printf(arena, "%s/" ALLOCATION_MODULE, invocation->sources.library_directory);
    if (with_allocation_module && access(module, R_OK) == 0)
        text_join(&list, ":", module);
    for (int i = 0; i < others.count; i++)
        if (!text_matches_any(LIBRARY_NAME " " ALLOCATION_MODULE, text_file_name(others.items[i])))
            text_join(&list, ":", others.items[i]);
    setenv("LD_PRELOAD", list.data, 1);
}

/* The working directory may hold a %, which must not read as part of the pattern. */
static const char *absolute_pattern(struct arena *arena, const char *pattern)
{
    if (*pattern == '/' || strncmp(pattern, "~/", 2) == 0)
        return pattern;
    struct text text = text_new(arena);
    for (const char *at = file_absolute_path(arena, ""); *at; at++)
        text_append(&text, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    text_add(&text, pattern);
    return text.data;
}

static void set_variable(struct arena *arena, enum key key, const char *text)
{
    struct settings parsed = {0};
    struct diagnostics ignored = {0};
    const char *name = settings_variable(arena, key), *earlier = environment_get(name);
    if (!settings_set(arena, &parsed, key, text, (struct origin){0}, &ignored)) {
        setenv(name, text, 1); /* it stops only the programs that are placed */
        return;
    }
    text = parsed.of[key].text;
    if (key == KEY_REPORT_FILE && parsed.of[key].word == WORD_OTHER)
        text = absolute_pattern(arena, text);
    if (setting_table[key].syntax == LIST_ASSIGNMENTS && parsed.of[key].word == WORD_OTHER &&
        earlier && settings_set(arena, &parsed, key, earlier, (struct origin){0}, &ignored) &&
        parsed.of[key].word == WORD_OTHER)
        text = arena_printf(arena, "%s %s", parsed.of[key].text, text);
    if (key == KEY_POLICY)
        unsetenv(settings_variable(arena, KEY_MAP)); /* among variables, the map would win */
    setenv(name, text, 1);
}

/* The library sees no flags, and may find itself in another directory. */
static void turn_flags_into_variables(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const struct sources *sources = &invocation->sources;
    const char *report_file = environment_get(settings_variable(arena, KEY_REPORT_FILE));
    const char *config =
        sources->config_flag ? sources->config_flag : environment_get(CONFIG_VARIABLE);
    if (config)
        setenv(CONFIG_VARIABLE, file_absolute_path(arena, config), 1);
    if (report_file)
        set_variable(arena, KEY_REPORT_FILE, report_file);
    struct text typed = text_new(arena);
    text_add(&typed, environment_get(FLAGS_VARIABLE) ? environment_get(FLAGS_VARIABLE) : "run");
    for (int i = 0; i < sources->flag_count; i++) {
        enum key key = sources->flags[i].key;
        set_variable(arena, key, sources->flags[i].text);
        text_join(&typed, ",", config_flag_mark(arena, key));
    }
    setenv(FLAGS_VARIABLE, typed.data, 1);
}

static struct string_list variables_to_forward(struct arena *arena)
{
    struct string_list names = {0};
    for (char **entry = environ; *entry; entry++) {
        const char *name = arena_strndup(arena, *entry, list_variable_length(*entry));
        if (text_matches_any("LD_PRELOAD XDG_CONFIG_HOME GPUAFFINITY_*", name) &&
            environment_get(name))
            string_list_add(arena, &names, name);
    }
    return names;
}

static void name_dropped_flags(const struct invocation *invocation, const struct settings *settings)
{
    struct arena *arena = invocation->arena;
    struct diagnostics ignored = {0}, diagnostics = {0};
    struct text flags = text_new(arena);
    for (int i = 0; i < invocation->sources.flag_count; i++)
        text_join(&flags, ", ",
                  arena_printf(arena, "--%s", setting_table[invocation->sources.flags[i].key].key));
    if (flags.length && rank_detect(arena, NULL, &ignored).local <= 0)
        diagnostics_advise(
            &diagnostics, SCOPE_NODE, "flag-dropped",
            arena_printf(arena, "%s %s dropped, because of %s", flags.data,
                         invocation->sources.flag_count > 1 ? "are" : "is",
                         settings_cite(arena, settings, KEY_ENABLE)),
            (struct cure){.advice = "add --enable yes if you need gpuaffinity for this job"});
    command_deliver(invocation, &diagnostics, NULL);
}

/* The ranks give the warnings, each node for itself. */
static void check_settings(const struct invocation *invocation, const struct process_names *names)
{
    struct config config = {0};
    struct diagnostics diagnostics = {0};
    config_load(invocation->arena, &config, &invocation->sources, names, &diagnostics);
    if (config.settings.of[KEY_ENABLE].word == ENABLE_NO)
        name_dropped_flags(invocation, &config.settings);
    if (config_only_observes(&config.settings, diagnostics_failed(&diagnostics)))
        return;
    const char *strict = settings_mention(&config.settings, KEY_ENABLE, ENABLE_OBSERVE)
                             ? NULL
                             : settings_strict(invocation->arena, &config.settings);
    bool is_fatal = diagnostics_failed(&diagnostics);
    for (int i = 0; i < diagnostics.count; i++)
        is_fatal |= diagnostic_is_fatal(&diagnostics.items[i], strict);
    if (is_fatal)
        command_deliver(invocation, &diagnostics, strict);
}

/* The library knows more, so this report is written only if that never does. False if there can be
 * no helper to hold it. */
static bool hold_back(struct decision *decision, const struct report *report)
{
    struct arena *arena = &decision->arena;
    struct report_lines due = report_lines(arena, report);
    struct meeting meeting = node_socket_meet(
        arena_printf(arena, SOCKET_REPORT, procfs_name(arena, decision->state.writer)));
    int listener = helper_move_descriptor(meeting.listener);
    /* A backlog of 0 has room for one call, so only the first program behind a wrapper reports. */
    return listen(listener, 0) == 0 &&
           helper_hold(arena, decision->command,
                       &(struct holding){decision->state.writer,
                                         {(int[]){STDERR_FILENO, listener}, 2},
                                         .last = listener,
                                         .line = due.line,
                                         .path = due.path,
                                         .site_line = due.site_line,
                                         .site_path = due.site_path});
}

static void report_or_hand_over(struct decision *decision, const struct executable *executable)
{
    struct report report = decision_report(&decision->arena, decision);
    if (!settings_want_report(&decision->node.config.settings))
        return;
    if (report.gpus.count)
        diagnostics_note(
            &decision->diagnostics, "unconfirmed",
            "this GPU is not confirmed, since the library saw no MPI or CUDA call in the program",
            NULL);
    decision->state.reported = true;
    if (decision_take_report_turn(decision) &&
        !(executable_may_trigger(executable) && hold_back(decision, &report)))
        decision_write_report(decision, &report);
    if (decision->node.config.settings.of[KEY_USAGE].word == USAGE_YES) {
        sampling_ask(&decision->arena, decision, &report, report.gpus, SAMPLING_STAND_IN, false,
                     &decision->diagnostics);
        decision_deliver(decision);
    }
    setenv(STATE_VARIABLE, inherited_state_encode(&decision->arena, decision->state), 1);
}

/* All that the outermost `run` starts is one ensemble. */
static void become_task_runner(struct arena *arena)
{
    struct diagnostics ignored = {0};
    struct rank rank = rank_detect(arena, NULL, &ignored);
    if (rank_is_alone(&rank) && !procfs_is_running(procfs_named(getenv(TASK_RUNNER_VARIABLE))))
        setenv(TASK_RUNNER_VARIABLE, procfs_name(arena, procfs_identify(getpid())), 1);
}

static void choose_for_rank(const struct invocation *invocation,
                            const struct executable *executable, const struct process_names *names)
{
    static struct decision decision;
    decision_prepare(&decision,
                     &(struct occasion){.trigger = TRIGGER_RUN,
                                        .sources = &invocation->sources,
                                        .names = names,
                                        .library_follows = executable_may_trigger(executable)});
    if (decision.role.kind != ROLE_RANK)
        check_settings(invocation, names);
    if (decision.role.kind != ROLE_BYSTANDER)
        decision_commit(&decision);
    if (!rank_is_launcher(names))
        tasks_verdict_arrange(invocation->arena, &decision);
    if (decision.role.kind == ROLE_RANK)
        report_or_hand_over(&decision, executable);
}

static _Noreturn void become(const struct invocation *invocation, const char *path,
                             const char *const *argv)
{
    execvp(path, (char *const *)argv);
    int error = errno;
    bool exists = strchr(path, '/') && access(path, F_OK) == 0;
    command_fail(invocation, error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN,
                 arena_printf(invocation->arena, "cannot run %s: %s",
                              text_quote(invocation->arena, argv[0]), strerror(error)),
                 error != ENOENT ? "it must be an executable file for this machine"
                 : exists        ? "its interpreter is missing, or its first line ends in CRLF"
                                 : "check the name and PATH; a program here is written ./NAME");
}

int command_run(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const char **argv = (const char **)invocation->arguments;
    if (!argv[0])
        command_fail(invocation, STATUS_MISTAKE, "'run' needs a command",
                     "write it as in 'gpuaffinity run mpirun -n 4 ./app'");
    const char *path = file_find_program(arena, argv[0]);
    if (!path)
        become(invocation, argv[0], argv); /* to fail with the kernel's reason */
    if (strchr(argv[0], '/'))
        argv[0] = path;

    struct executable executable = executable_read(arena, path);
    struct process_names names = executable_names(arena, &executable, argv);
    bool is_launcher = rank_is_launcher(&names), has_no_mps = false;
    if (!config_is_switched_off(&invocation->sources)) {
        preload(invocation, may_size_memory(invocation, &names));
        struct env_changes changes = {.arena = arena};
        ensemble_keep_list(&changes);
        env_changes_publish(&changes);
        if (!is_launcher)
            become_task_runner(arena);
        has_no_mps = !is_launcher && !ensemble_start(invocation, &names);
        choose_for_rank(invocation, &executable, &names);
    }
    turn_flags_into_variables(invocation);
    if (has_no_mps) /* or each of the command's programs would fail and warn again */
        set_variable(arena, KEY_MPS, "keep");
    if (is_launcher) {
        struct string_list variables = variables_to_forward(arena);
        struct diagnostics diagnostics = {0};
        argv = forward_command(arena, path, argv, &variables, &diagnostics);
        command_deliver(invocation, &diagnostics, NULL);
    }
    become(invocation, path, argv);
}
