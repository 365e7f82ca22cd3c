#include "tune_show.h"

#include "common/figures.h"
#include "common/layout.h"
#include "common/shell_words.h"
#include "findings/findings_show.h"
#include "rank_counts.h"

#include <stdlib.h>
#include <string.h>

enum { SHORT_SECONDS = 10 };

static const char *settings_text(struct arena *arena, struct flag_list flags, const char *separator)
{
    struct text text = text_new(arena);
    for (const struct flag *flag = flags.items; flag < flags.items + flags.count; flag++)
        text_join(&text, separator,
                  arena_printf(arena, "%s = %s", setting_table[flag->key].key,
                               text_printable(arena, flag->text)));
    return text_or_null(text.data);
}

const char *tune_show_way(const struct tuning *tuning, struct way way)
{
    struct arena *arena = tuning->line.invocation->arena;
    struct text text = text_new(arena);
    if (way.ranks)
        text_printf(&text, "%d rank%s", way.ranks, way.ranks == 1 ? "" : "s");
    if (way.changes)
        text_join(&text, ", ", settings_text(arena, user_line_changes(&tuning->line, way), ", "));
    return text.length ? text.data : "the plain line";
}

const char *tune_show_file(const struct tuning *tuning, int trial, const char *suffix)
{
    return arena_printf(tuning->line.invocation->arena, "%s/%02d%s.out", tuning->directory, trial,
                        suffix);
}

static int by_way(const void *a, const void *b)
{
    struct way left = (*(const struct way_result *const *)a)->way,
               right = (*(const struct way_result *const *)b)->way;
    return left.ranks != right.ranks ? left.ranks - right.ranks
                                     : (int)left.changes - (int)right.changes;
}

static const struct way_result **sorted_results(struct arena *arena, const struct search *search)
{
    const struct way_result **results =
        arena_alloc(arena, search->result_count, sizeof(struct way_result *));
    for (int i = 0; i < search->result_count; i++)
        results[i] = &search->results[i];
    qsort(results, search->result_count, sizeof(struct way_result *), by_way);
    return results;
}

static double figure_of(const struct tuning *tuning, const struct way_result *result)
{
    double cost = search_estimate(&tuning->search, result).cost;
    return tuning->flags.judge == OPTION_METRIC ? 0 - cost : cost;
}

/* Negative where that has no meaning. */
static double speed_against(const struct tuning *tuning, const struct way_result *result,
                            const struct way_result *other)
{
    if (!other || result->failed_trial || other->failed_trial)
        return -1;
    double own = figure_of(tuning, result), theirs = figure_of(tuning, other);
    return own <= 0 || theirs <= 0                ? -1
           : tuning->flags.judge == OPTION_METRIC ? own / theirs
                                                  : theirs / own;
}

static void show_table(struct text *text, const struct tuning *tuning)
{
    enum { RANKS, TRIALS, SECONDS, FIGURE, SPEED, SETTINGS, COLUMNS };
    struct arena *arena = text->arena;
    const struct search *search = &tuning->search;
    const struct way_result **results = sorted_results(arena, search),
                            *fastest = search_fastest(search);
    const char *(*rows)[COLUMNS] = arena_alloc(arena, search->result_count + 1, sizeof *rows);
    memcpy(rows,
           (const char *[]){"RANKS", "TRIALS", "SECONDS",
                            tuning->flags.judge == OPTION_METRIC ? "METRIC" : "TIME", "SPEED",
                            "SETTINGS"},
           sizeof *rows);
    for (int i = 0; i < search->result_count; i++) {
        const struct way_result *result = results[i];
        const char **row = rows[i + 1];
        int ranks = rank_counts_shown(&tuning->line, result->way);
        row[RANKS] = ranks ? arena_printf(arena, "%d", ranks) : NULL;
        row[TRIALS] = arena_printf(arena, "%d", result->count + !!result->failed_trial);
        if (result->count)
            row[SECONDS] = arena_printf(arena, "%.2f", search_estimate(search, result).seconds);
        if (result->count && tuning->flags.pattern)
            row[FIGURE] = arena_printf(arena, "%g", figure_of(tuning, result));
        row[SPEED] =
            result->failed_trial
                ? arena_printf(arena, "failed: %s",
                               text_file_name(tune_show_file(tuning, result->failed_trial, "")))
                : figure_bar(arena, 100 * speed_against(tuning, result, fastest));
        row[SETTINGS] = settings_text(arena, user_line_changes(&tuning->line, result->way), ", ");
    }
    layout_table(text, *rows, search->result_count + 1, COLUMNS);
}

static void show_choice(struct text *text, const struct tuning *tuning,
                        const struct way_result *winner)
{
    const struct way_result *plain = tuning->search.results;
    struct estimate estimate = search_estimate(&tuning->search, winner);
    struct text said = text_new(text->arena);
    double gain = speed_against(tuning, winner, plain);
    const char *plain_name = plain->way.ranks ? arena_printf(text->arena, "the plain line with %s",
                                                             tune_show_way(tuning, plain->way))
                                              : tune_show_way(tuning, plain->way);
    if (tuning->search.result_count == 1)
        text_printf(&said, "Only %s was tried.", plain_name);
    else if (winner == plain)
        text_printf(&said, "No way is clearly faster than %s.", plain_name);
    else
        text_printf(&said, "Best: %s.", tune_show_way(tuning, winner->way));
    if (winner != plain && gain > 0)
        text_printf(&said, " That is %.2f times as fast as %s.", gain, plain_name);
    if (winner != search_fastest(&tuning->search) && winner != plain)
        text_add(&said, " Others were faster, but not clearly.");
    if (search_next(&tuning->search, &(struct way){0}))
        text_add(&said, " The search ended early, so this is not sure.");
    if (!tuning->flags.pattern && estimate.seconds < SHORT_SECONDS)
        text_add(&said,
                 " In trials this short, starting takes much of the time; --time or --metric "
                 "leaves that out.");
    layout_wrap(text, "", "", said.data);
}

static void show_section(struct text *text, const struct user_line *line, struct way way)
{
    struct arena *arena = text->arena;
    struct cure cure = {.settings = settings_text(arena, user_line_flags(line, way), "\n")};
    struct cure_target target = config_cure_target(arena, &line->config, NULL);
    target.overrides = NULL;
    text_add(text, "\n");
    cure_show_lead(text, "In place of those flags", &cure, &target);
    for (int i = 0; i < line->programs.count; i++) {
        target.program = line->programs.items[i];
        cure_show_lines(text, &cure, &target);
    }
    if (!line->programs.count) {
        cure_show_lines(text, &cure, &target);
        text_add(text, "Put your program's name in place of the *, or they apply to all.\n");
    }
}

void tune_show(struct text *text, const struct tuning *tuning)
{
    const struct way_result *winner = search_winner(&tuning->search);
    if (!tuning->search.result_count)
        return;
    show_table(text, tuning);
    text_add(text, "\n");
    if (!winner) {
        text_printf(text, "Every trial failed. See %s.\n",
                    tune_show_file(tuning, tuning->search.results->failed_trial, ""));
        return;
    }
    show_choice(text, tuning, winner);
    text_printf(text, "\n    %s\n",
                shell_words_join(text->arena, user_line_command(&tuning->line, winner->way)));
    if (winner->way.changes)
        show_section(text, &tuning->line, winner->way);
}

static void show_way_json(struct text *text, const struct tuning *tuning,
                          const struct way_result *result)
{
    struct flag_list changes = user_line_changes(&tuning->line, result->way);
    int ranks = rank_counts_shown(&tuning->line, result->way);
    text_add(text, "{\"ranks\":");
    text_json_number(text, ranks ? ranks : -1);
    text_add(text, ",\"settings\":{");
    for (int i = 0; i < changes.count; i++)
        text_printf(text, "%s\"%s\":\"%s\"", i ? "," : "", setting_table[changes.items[i].key].key,
                    changes.items[i].text);
    text_add(text, "},\"command\":");
    text_json(text, shell_words_join(text->arena, user_line_command(&tuning->line, result->way)));
    figure_json(text, "seconds",
                result->count ? search_estimate(&tuning->search, result).seconds : -1, 3);
    text_printf(text, ",\"metric\":%s,\"trials\":%d,\"failed\":%s,\"best\":%s}\n",
                result->count && tuning->flags.pattern
                    ? arena_printf(text->arena, "%.15g", figure_of(tuning, result))
                    : "null",
                result->count + !!result->failed_trial, result->failed_trial ? "true" : "false",
                result == search_winner(&tuning->search) ? "true" : "false");
}

void tune_show_json(struct text *text, const struct tuning *tuning)
{
    const struct way_result **results = sorted_results(text->arena, &tuning->search);
    for (int i = 0; i < tuning->search.result_count; i++)
        show_way_json(text, tuning, results[i]);
}
