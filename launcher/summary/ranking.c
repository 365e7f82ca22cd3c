#include "ranking.h"

#include "common/layout.h"
#include "findings/findings_show.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CURES = 5 };

struct ranked {
    const char *name; /* NULL where reports do not give one */
    long long jobs, ranks, gpus, idle_gpus, jobs_with[FINDING_COUNT];
    struct found latest[FINDING_COUNT];
};

static int by_name(const void *a, const void *b)
{
    const char *left = ((const struct ranked *)a)->name, *right = ((const struct ranked *)b)->name;
    return left && right ? strcmp(left, right) : !left - !right;
}

static int idlest_first(const void *a, const void *b)
{
    const struct ranked *left = *(struct ranked *const *)a, *right = *(struct ranked *const *)b;
    return left->idle_gpus != right->idle_gpus ? (left->idle_gpus < right->idle_gpus ? 1 : -1)
                                               : by_name(left, right);
}

static void add_under(struct ranking *ranking, const char *name, int ranks,
                      const struct job_summary *job)
{
    struct ranked wanted = {.name = name}, **found = tfind(&wanted, &ranking->tree, by_name);
    if (!found) {
        struct ranked *row =
            memcpy(arena_alloc(ranking->arena, 1, sizeof wanted), &wanted, sizeof wanted);
        ARENA_PUSH(ranking->arena, ranking->rows, ranking->count, row);
        found = tsearch(row, &ranking->tree, by_name);
    }
    struct ranked *row = *found;
    bool is_counted[FINDING_COUNT] = {false}, is_others_fault = false;
    for (int i = 0; i < job->finding_count; i++) {
        const struct found *each = &job->findings[i].found;
        if (!ranking->is_by_user && each->rank->program != name) {
            is_others_fault |= each->finding == FOUND_IDLE_GPUS;
            continue;
        }
        row->jobs_with[each->finding] += !is_counted[each->finding];
        is_counted[each->finding] = true;
        row->latest[each->finding] = *each;
    }
    row->jobs++;
    row->ranks += ranks;
    row->gpus += job->gpus;
    row->idle_gpus += is_others_fault && !is_counted[FOUND_IDLE_GPUS] ? 0 : job->idle_gpus;
}

void ranking_add(struct ranking *ranking, const struct job_summary *job)
{
    if (ranking->is_by_user)
        add_under(ranking, job->user, job->ranks, job);
    for (int i = 0; !ranking->is_by_user && i < job->program_count; i++)
        add_under(ranking, job->programs[i].name, job->programs[i].ranks, job);
}

static enum finding worst_of(const struct ranked *row)
{
    enum finding worst = 0;
    while (worst < FINDING_COUNT && !row->jobs_with[worst])
        worst++;
    return worst;
}

static void add_json(struct text *text, const struct ranking *ranking, const struct ranked *row)
{
    text_add(text, ranking->is_by_user ? "{\"user\":" : "{\"program\":");
    text_json(text, row->name);
    text_printf(text,
                ",\"jobs\":%lld,\"ranks\":%lld,\"gpus\":%lld,\"idle_gpus\":%lld,\"findings\":[",
                row->jobs, row->ranks, row->gpus, row->idle_gpus);
    for (enum finding finding = 0; finding < FINDING_COUNT; finding++) {
        if (!row->jobs_with[finding])
            continue;
        text_printf(text, "%s{\"code\":\"%s\",\"jobs\":%lld,", finding == worst_of(row) ? "" : ",",
                    finding_table[finding].code, row->jobs_with[finding]);
        cure_show_json(text, &row->latest[finding].cure);
        text_add(text, "}");
    }
    text_add(text, "]}\n");
}

static void add_table(struct text *text, const struct ranking *ranking)
{
    struct arena *arena = text->arena;
    struct row {
        const char *cells[6];
    } *rows = arena_alloc(arena, ranking->count + 1, sizeof *rows);
    rows[0] = (struct row){{ranking->is_by_user ? "USER" : "PROGRAM", "JOBS", "RANKS", "GPUS",
                            "IDLE", "WORST FINDING"}};
    for (int i = 0; i < ranking->count; i++) {
        const struct ranked *row = ranking->rows[i];
        enum finding worst = worst_of(row);
        rows[i + 1] = (struct row){
            {row->name ? text_printable(arena, row->name) : "(unknown)",
             arena_printf(arena, "%lld", row->jobs), arena_printf(arena, "%lld", row->ranks),
             arena_printf(arena, "%lld", row->gpus), arena_printf(arena, "%lld", row->idle_gpus),
             worst == FINDING_COUNT ? "none"
                                    : arena_printf(arena, "%s, in %lld", finding_table[worst].code,
                                                   row->jobs_with[worst])}};
    }
    layout_table(text, (const char *const *)rows, ranking->count + 1, COUNT_OF(rows->cells));
}

/* A file that the job named is read after the site's, so the cure must go there. */
static void add_cures(struct text *text, const struct ranking *ranking)
{
    const char *last_lead = "";
    for (int i = 0, shown = 0; i < ranking->count && shown < MOST_CURES; i++) {
        const struct ranked *row = ranking->rows[i];
        enum finding worst = 0;
        while (worst < FINDING_COUNT && !row->latest[worst].cure.settings)
            worst++;
        if (!row->name || worst == FINDING_COUNT)
            continue;
        const struct record *rank = row->latest[worst].rank;
        struct cure cure = {.settings = row->latest[worst].cure.settings};
        struct cure_place place = {row->name, rank->config ? rank->config : ranking->site_file,
                                   rank->overrides};
        struct text lead = text_new(text->arena);
        cure_show_lead(&lead, "Cure", &cure, &place);
        if (!text_same(lead.data, last_lead))
            text_printf(text, "\n%s", last_lead = lead.data);
        cure_show_lines(text, &cure, &place);
        shown++;
    }
}

void ranking_show(struct text *text, struct ranking *ranking, bool as_json)
{
    if (!ranking->count)
        return;
    qsort(ranking->rows, ranking->count, sizeof *ranking->rows, idlest_first);
    for (int i = 0; as_json && i < ranking->count; i++)
        add_json(text, ranking, ranking->rows[i]);
    if (!as_json)
        add_table(text, ranking);
    if (!as_json && !ranking->is_by_user)
        add_cures(text, ranking);
}
