#include "launch_verdict.h"

#include "util/clock.h"
#include "util/file.h"

#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_TEXT = SAMPLING_LONGEST_MESSAGE / 2,
    LAST_LINES_MS = 30,  /* for the launcher to pass on what other ranks have just printed */
    AFTERMATH_MS = 10000 /* a job that goes on for longer after a failure gets a second verdict */
};

void launch_verdict_add(struct launch_verdict *verdict, const struct sampled_rank *rank)
{
    if (!rank->header.wants_verdict)
        return;
    string_list_add(&verdict->arena, &verdict->lines,
                    arena_strdup(&verdict->arena, rank->last_line));
    verdict->has_first_rank |= rank->header.is_first_rank;
}

/* `summary` itself judges, so that a stored report says the same later. */
static const char *summary_of(struct arena *arena, const struct string_list *lines)
{
    int input = (int)syscall(SYS_memfd_create, "reports", 0),
        output = (int)syscall(SYS_memfd_create, "summary", 0);
    for (int i = 0; i < lines->count; i++)
        file_write(input, lines->items[i]);
    lseek(input, 0, SEEK_SET);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t child = 0;
    if (!posix_spawn(&child, "/proc/self/exe", &actions, NULL,
                     (char *[]){"gpuaffinity", "summary", "-", NULL}, environ))
        waitpid(child, NULL, 0);
    posix_spawn_file_actions_destroy(&actions);
    char *text = arena_alloc(arena, MOST_TEXT + 1, 1);
    bool has_text = pread(output, text, MOST_TEXT, 0) > 0;
    close(input);
    close(output);
    return has_text ? arena_printf(arena, "\n%s", text)
                    : "gpuaffinity: there is no verdict, since 'gpuaffinity summary' does not work "
                      "here; it needs a build with Jansson\n";
}

static const char *how_to_sum_up(struct arena *arena, const struct sampled_rank *rank)
{
    const char *paths = rank->header.format == REPORT_JSON ? rank->texts[SAMPLING_ALL_PATHS] : NULL;
    struct text text = text_new(arena);
    text_printf(&text, "gpuaffinity: to sum up all nodes, %srun: gpuaffinity summary %s",
                paths ? "" : "start the job with --usage --report-file job.json, and then ",
                paths && *paths == '-' ? "./" : "");
    for (const char *at = text_printable(arena, paths ? paths : "job.json"); *at; at++) {
        text_add(&text, strchr(" !\"#$&'();<>?[\\]^`{|}~", *at) ? "\\" : "");
        text_append(&text, at, 1);
    }
    text_add(&text, "\n");
    return text.data;
}

const char *launch_verdict_take(struct arena *arena, struct launch_verdict *verdict,
                                const struct sampled_rank *leaving, struct string_list running)
{
    struct string_list lines = running;
    for (int i = 0; i < verdict->lines.count; i++)
        string_list_add(arena, &lines, verdict->lines.items[i]);
    int size = leaving->header.world_size;
    bool has_one_node = size > 0 && (leaving->header.local_size == size || lines.count >= size),
         is_given = verdict->given_early_ms &&
                    (running.count || clock_ms() - verdict->given_early_ms < AFTERMATH_MS);
    if (!verdict->lines.count || (has_one_node ? lines.count < size : running.count))
        return "";
    if (has_one_node && size > 1 && !is_given)
        poll(NULL, 0, LAST_LINES_MS);
    const char *text = is_given                  ? ""
                       : has_one_node            ? summary_of(arena, &lines)
                       : verdict->has_first_rank ? how_to_sum_up(arena, leaving)
                                                 : "";
    if (running.count) {
        verdict->given_early_ms = is_given ? verdict->given_early_ms : clock_ms();
    } else {
        arena_free(&verdict->arena);
        *verdict = (struct launch_verdict){0};
    }
    return text;
}

const char *launch_verdict_of_tasks(struct arena *arena, const struct launch_verdict *verdict)
{
    return verdict->lines.count ? summary_of(arena, &verdict->lines) : "";
}
