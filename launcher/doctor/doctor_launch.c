#include "doctor_launch.h"

#include "common/launcher_line.h"
#include "common/self.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static void add_doctor(const struct invocation *invocation, struct string_list *words)
{
    struct arena *arena = invocation->arena;
    const struct sources *sources = &invocation->sources;
    string_list_add(arena, words, self_command(arena));
    string_list_add(arena, words, invocation->table[COMMAND_DOCTOR].name);
    if (sources->config_flag)
        string_list_add(
            arena, words,
            arena_printf(arena, "--config=%s", file_absolute_path(arena, sources->config_flag)));
    for (int i = 0; i < sources->flag_count; i++)
        string_list_add(arena, words,
                        arena_printf(arena, "--%s=%s", setting_table[sources->flags[i].key].key,
                                     sources->flags[i].text));
}

void doctor_launch(const struct doctor *doctor)
{
    struct arena *arena = doctor->arena;
    struct launcher_line line = {.arena = arena, .path = doctor->program.path};
    struct string_list words = {0};
    for (char **word = doctor->invocation->arguments; *word; word++)
        string_list_add(arena, &line.words, *word);
    launcher_line_split(&line);
    for (int i = 0; i < line.words.count; i++) {
        if (i && !line.is_option[i] && (i == 1 || line.is_option[i - 1]))
            add_doctor(doctor->invocation, &words);
        string_list_add(arena, &words, line.words.items[i]);
    }

    /* The others queue a script or take a subcommand, and a file of programs would really run. */
    bool can_examine = words.count > line.words.count &&
                       text_matches_any("mpirun* mpiexec* srun", text_file_name(line.path)) &&
                       !launcher_line_find(&line, "-*app -*configfile --multi-prog");
    string_list_add(arena, &words, NULL);
    if (can_examine)
        execv(line.path, (char *const *)words.items);
    command_fail(
        doctor->invocation, STATUS_MISTAKE,
        arena_printf(arena, "%s is a launcher, and %s", text_quote(arena, line.path),
                     can_examine ? strerror(errno) : "no program that it would start is found"),
        "put 'gpuaffinity doctor' in front of the program, as in 'mpirun -n 8 gpuaffinity doctor "
        "./app'");
}
