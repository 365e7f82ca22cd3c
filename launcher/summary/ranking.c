#include "ranking.h"

#include "common/figures.h"
#include "common/layout.h"
#include "config/config.h"
#include "findings/findings_show.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CURES = 5 };

struct ranked {
    struct row sums;
    void *allocations; /* a tree of one rank of each scheduler's job that has been counted */
    struct found latest[FINDING_COUNT];
};

static const struct grouping {
    const char *name, *heading;
    size_t offset;
} groupings[] = {{"program", "PROGRAM", offsetof(struct record, program)},
                 {"host", "HOST", offsetof(struct record, host)},
                 {"user", "USER", offsetof(struct record, user)},
                 {"account", "ACCOUNT", offsetof(struct record, account)},
                 {"month", "MONTH", offsetof(struct record, month)}};

static const struct grouping *grouping_of(const struct ranking *ranking)
{
    const struct grouping *grouping = groupings;
    while (!text_same(grouping->name, ranking->by))
        grouping++;
    return grouping;
}

static bool takes_whole_jobs(const struct ranking *ranking)
{
    return !text_matches_any("program host", ranking->by);
}

/* The steps of a scheduler's job count as one job. */
static bool is_new_job(struct ranked *row, const struct record *rank)
{
    const void **counted = rank->facts & FACT_SCHEDULED
                               ? tsearch(rank, &row->allocations, record_by_allocation)
                               : NULL;
    return !counted || *counted == rank;
}

static int by_name(const void *a, const void *b)
{
    const char *left = ((const struct ranked *)a)->sums.name,
               *right = ((const struct ranked *)b)->sums.name;
    return left && right ? strcmp(left, right) : !left - !right;
}

static int most_wasteful_first(const void *a, const void *b)
{
    const struct row *left = &(*(struct ranked *const *)a)->sums,
                     *right = &(*(struct ranked *const *)b)->sums;
    double one = left->usage.of[FIGURE_IDLE_HOURS], other = right->usage.of[FIGURE_IDLE_HOURS];
    return one != other && (one > 0 || other > 0) ? (one < other ? 1 : -1)
           : left->idle_gpus != right->idle_gpus  ? (left->idle_gpus < right->idle_gpus ? 1 : -1)
                                                  : by_name(left, right);
}

static int earliest_first(const void *a, const void *b)
{
    return by_name(*(struct ranked *const *)a, *(struct ranked *const *)b);
}

static struct ranked *row_for(struct ranking *ranking, const char *name)
{
    struct ranked wanted = {.sums.name = name}, **found = tfind(&wanted, &ranking->tree, by_name);
    if (found)
        return *found;
    struct ranked *row =
        memcpy(arena_alloc(ranking->arena, 1, sizeof wanted), &wanted, sizeof wanted);
    ARENA_PUSH(ranking->arena, ranking->rows, ranking->count, row);
    tsearch(row, &ranking->tree, by_name);
    return row;
}

static int by_host(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_own(const struct ranking *ranking, const char *name,
                   const struct job_finding *finding)
{
    if (text_same(ranking->by, "host"))
        return finding->hosts.count &&
               bsearch(&name, finding->hosts.items, finding->hosts.count, sizeof name, by_host);
    return takes_whole_jobs(ranking) || finding->found.rank->program == name;
}

static void add_under(struct ranking *ranking, const char *name, struct host_part part,
                      const struct job_summary *job)
{
    struct ranked *row = row_for(ranking, name);
    bool is_counted[FINDING_COUNT] = {false}, is_others_fault = false;
    for (int i = 0; i < job->finding_count; i++) {
        const struct found *each = &job->findings[i].found;
        if (!is_own(ranking, name, &job->findings[i])) {
            is_others_fault |= each->finding == FOUND_IDLE_GPUS && !part.host;
            continue;
        }
        row->sums.jobs_with[each->finding] += !is_counted[each->finding];
        is_counted[each->finding] = true;
        row->latest[each->finding] = *each;
    }
    row->sums.jobs += is_new_job(row, job->first);
    row->sums.ranks += part.ranks;
    row->sums.gpus += part.gpus;
    row->sums.idle_gpus += is_others_fault && !is_counted[FOUND_IDLE_GPUS] ? 0 : part.idle_gpus;
}

void ranking_add(struct ranking *ranking, const struct job_summary *job)
{
    if (takes_whole_jobs(ranking))
        add_under(ranking, record_text_at(job->first, grouping_of(ranking)->offset),
                  (struct host_part){NULL, job->ranks, job->gpus, job->idle_gpus}, job);
    for (int i = 0; text_same(ranking->by, "program") && i < job->program_count; i++)
        add_under(ranking, job->programs[i].name,
                  (struct host_part){NULL, job->programs[i].ranks, job->gpus, job->idle_gpus}, job);
    for (int i = 0; text_same(ranking->by, "host") && i < job->nodes; i++)
        add_under(ranking, job->hosts[i].host, job->hosts[i], job);
}

static void add_usage(struct ranking *ranking, struct records all)
{
    struct arena scratch = {0};
    size_t offset = grouping_of(ranking)->offset;
    for (struct record_list rest = record_list_by(&scratch, all, offset), own;
         (own = record_list_next(&rest, offset)).count;)
        row_for(ranking, record_text_at(own.items[0], offset))->sums.usage = hours_of(own);
    arena_free(&scratch);
}

static enum finding worst_of(const struct row *row)
{
    enum finding worst = 0;
    while (worst < FINDING_COUNT && !row->jobs_with[worst])
        worst++;
    return worst;
}

static void add_json(struct text *text, const struct ranking *ranking, const struct ranked *ranked)
{
    const struct row *row = &ranked->sums;
    text_printf(text, "{\"%s\":", ranking->by);
    text_json(text, row->name);
    text_printf(text, ",\"jobs\":%lld,\"ranks\":%lld,\"gpus\":%lld,\"idle_gpus\":%lld", row->jobs,
                row->ranks, row->gpus, row->idle_gpus);
    row_add_json_figures(text, &row->usage);
    text_add(text, ",\"findings\":[");
    for (enum finding finding = 0; finding < FINDING_COUNT; finding++) {
        if (!row->jobs_with[finding])
            continue;
        text_printf(text, "%s{\"code\":\"%s\",\"jobs\":%lld,", finding == worst_of(row) ? "" : ",",
                    finding_table[finding].code, row->jobs_with[finding]);
        cure_show_json(text, &ranked->latest[finding].cure);
        text_add(text, "}");
    }
    text_add(text, "]}\n");
}

/* Hours replace counts where any job has them, so that the table fits a screen. */
static void add_table(struct text *text, const struct ranking *ranking)
{
    struct arena *arena = text->arena;
    struct line {
        const char *cells[11];
    } *lines = arena_alloc(arena, ranking->count + 1, sizeof *lines);
    bool has_hours = false;
    for (int i = 0; i < ranking->count; i++)
        has_hours |= ranking->rows[i]->sums.usage.of[FIGURE_GPU_HOURS] >= 0;
    lines[0] = (struct line){{grouping_of(ranking)->heading, "JOBS", "RANKS", "GPUS", "IDLE",
                              "GPU-HOURS", "IDLE", "UNUSED", "BUSY", "KWH", "WORST FINDING"}};
    for (int i = 0; i < ranking->count; i++) {
        const struct row *row = &ranking->rows[i]->sums;
        const double *figures = row->usage.of;
        enum finding worst = worst_of(row);
        lines[i + 1] = (struct line){
            {row->name ? text_printable(arena, row->name) : "(unknown)",
             arena_printf(arena, "%lld", row->jobs),
             has_hours ? NULL : arena_printf(arena, "%lld", row->ranks),
             has_hours ? NULL : arena_printf(arena, "%lld", row->gpus),
             has_hours ? NULL : arena_printf(arena, "%lld", row->idle_gpus),
             figure_text(arena, figures[FIGURE_GPU_HOURS], 1, NULL),
             figure_text(arena, figures[FIGURE_IDLE_HOURS], 1, NULL),
             figure_text(arena, figures[FIGURE_UNUSED_HOURS], 1, NULL),
             figure_bar(arena, figures[FIGURE_BUSY]),
             figure_text(arena, figures[FIGURE_ENERGY], 1, NULL),
             worst == FINDING_COUNT ? "none"
                                    : arena_printf(arena, "%s, in %lld", finding_table[worst].code,
                                                   row->jobs_with[worst])}};
    }
    layout_table(text, (const char *const *)lines, ranking->count + 1, COUNT_OF(lines->cells));
}

/* As when the reports are older than the site's last change. */
static bool is_in_site_files(const struct ranking *ranking, const struct found *found)
{
    struct arena *arena = ranking->arena;
    struct config config = {0};
    struct diagnostics ignored = {0};
    struct process_names names = {found->rank->host, .program = found->rank->program};
    string_list_add(arena, &names.programs, names.program);
    config_load_site(arena, &config, ranking->sources, &names, &ignored);
    diagnostics_free(&ignored);
    struct string_list lines = string_list_split(arena, found->cure.settings, " =\n");
    for (int i = 0; i + 1 < lines.count; i += 2) {
        enum key key = settings_find(lines.items[i]);
        const char *word = settings_keyword(&config.settings, key);
        if (!text_same(word ? word : config.settings.of[key].text, lines.items[i + 1]))
            return false;
    }
    return !found->rank->config;
}

/* A file that the job named is read after the site's, so the cure must go there. */
static void add_cures(struct text *text, const struct ranking *ranking)
{
    const char *last_lead = "";
    for (int i = 0, shown = 0; i < ranking->count && shown < MOST_CURES; i++) {
        const struct ranked *row = ranking->rows[i];
        enum finding worst = 0;
        while (worst < FINDING_COUNT &&
               (!row->latest[worst].cure.settings || row->latest[worst].cure.needs_both))
            worst++;
        if (!row->sums.name || worst == FINDING_COUNT ||
            is_in_site_files(ranking, &row->latest[worst]))
            continue;
        const struct record *rank = row->latest[worst].rank;
        struct cure cure = {.settings = row->latest[worst].cure.settings};
        struct cure_target target = {
            row->sums.name, rank->config ? rank->config : ranking->site_file, rank->overrides};
        struct text lead = text_new(text->arena);
        cure_show_lead(&lead, "Cure", &cure, &target);
        if (!text_same(lead.data, last_lead))
            text_printf(text, "\n%s", last_lead = lead.data);
        cure_show_lines(text, &cure, &target);
        shown++;
    }
}

void ranking_show(struct text *text, struct ranking *ranking, struct records all,
                  enum format format)
{
    add_usage(ranking, all);
    if (ranking->count)
        qsort(ranking->rows, ranking->count, sizeof *ranking->rows,
              text_same(ranking->by, "month") ? earliest_first : most_wasteful_first);
    if (format == FORMAT_CSV || format == FORMAT_PROMETHEUS) {
        struct row *rows = arena_alloc(text->arena, ranking->count, sizeof *rows);
        for (int i = 0; i < ranking->count; i++)
            rows[i] = ranking->rows[i]->sums;
        (format == FORMAT_CSV ? rows_csv : rows_prometheus)(text, ranking->by, rows,
                                                            ranking->count);
    }
    for (int i = 0; format == FORMAT_JSON && i < ranking->count; i++)
        add_json(text, ranking, ranking->rows[i]);
    if (format == FORMAT_TEXT && ranking->count)
        add_table(text, ranking);
    if (format == FORMAT_TEXT && text_same(ranking->by, "program"))
        add_cures(text, ranking);
}
