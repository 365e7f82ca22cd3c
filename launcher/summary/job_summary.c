#include "job_summary.h"

#include "findings/cures.h"
#include "findings/intervals.h"
#include "findings/usage_rules.h"
#include "util/text.h"

#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LISTED_RANKS = 8, MOST_PROGRAMS = 64, MOST_PLATFORMS = 16 };

static void add_index(struct text *text, int index)
{
    if (index < 0)
        text_add(text, "?");
    else
        text_json_number(text, index);
}

/* The GPU of each rank, or for many ranks the loads, such as "16 on 0-3". */
static const char *gpus_cell(struct arena *arena, struct records node,
                             const struct node_findings *judged)
{
    struct text cell = text_new(arena);
    for (size_t i = 0; node.count <= MOST_LISTED_RANKS && i < node.count; i++) {
        text_join(&cell, " ", node.items[i].gpu_count ? "" : "-");
        for (int j = 0; j < node.items[i].gpu_count; j++) {
            text_add(&cell, j ? "+" : "");
            add_index(&cell, node.items[i].gpus[j].index);
        }
    }
    for (int i = 0; node.count > MOST_LISTED_RANKS && i < judged->used_count;) {
        struct number_set alike = {0};
        int load = judged->used[i].ranks;
        for (; i < judged->used_count && judged->used[i].ranks == load; i++)
            if (judged->used[i].gpu.index >= 0)
                number_set_add(arena, &alike, judged->used[i].gpu.index);
        number_set_sort(&alike);
        text_join(&cell, ", ",
                  arena_printf(arena, "%d on %s", load,
                               alike.count ? number_set_format(arena, &alike) : "?"));
    }
    return cell.length ? cell.data : "-";
}

static struct node_kind kind_of(struct arena *arena, struct records node,
                                const struct node_findings *judged)
{
    fact_set facts = judged->facts;
    struct node_kind kind = {.cells = {arena_printf(arena, "%zu", node.count),
                                       gpus_cell(arena, node, judged),
                                       arena_printf(arena, "%d", judged->idle_count),
                                       facts & FACT_OBSERVED ? "observe"
                                       : facts & FACT_SELECT ? "select"
                                       : facts & FACT_MASK   ? "mask"
                                                             : "-",
                                       facts & FACT_MPS_ON    ? "on"
                                       : facts & FACT_MPS_OFF ? "off"
                                                              : "-"}};
    for (int i = 0; i < judged->findings.count; i++)
        kind.findings |= 1U << judged->findings.items[i].finding;
    return kind;
}

static int by_looks(const void *a, const void *b)
{
    const struct node_kind *left = a, *right = b;
    int order = (int)left->findings - (int)right->findings;
    for (int i = 0; !order && i < KIND_COLUMNS; i++)
        order = strcmp(left->cells[i], right->cells[i]);
    return order;
}

static int commonest_first(const void *a, const void *b)
{
    const struct node_kind *left = a, *right = b;
    return left->hosts.count != right->hosts.count ? right->hosts.count - left->hosts.count
                                                   : by_looks(a, b);
}

static int worst_first(const void *a, const void *b)
{
    const struct job_finding *left = a, *right = b;
    return found_compare(&left->found, &right->found);
}

static int by_host(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* And keeps each once. */
static void sort_names(struct string_list *names)
{
    int kept = 0;
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_host);
    for (int i = 0; i < names->count; i++)
        if (!kept || names->items[kept - 1] != names->items[i])
            names->items[kept++] = names->items[i];
    names->count = kept;
}

static struct string_list *hosts_with(struct arena *arena, struct job_summary *summary,
                                      struct found found)
{
    struct job_finding wanted = {found, {0}};
    for (int i = 0; i < summary->finding_count; i++)
        if (!worst_first(&summary->findings[i], &wanted))
            return &summary->findings[i].hosts;
    ARENA_PUSH(arena, summary->findings, summary->finding_count, wanted);
    return &summary->findings[summary->finding_count - 1].hosts;
}

static void add_at_host(struct arena *arena, struct job_summary *summary, struct found found)
{
    string_list_add(arena, hosts_with(arena, summary, found), found.rank->host);
}

struct kinds {
    void *tree;
    struct node_kind **items;
    int count;
};

static void add_to_kind(struct arena *arena, struct kinds *kinds, struct node_kind kind,
                        const char *host)
{
    struct node_kind **found = tfind(&kind, &kinds->tree, by_looks);
    if (!found) {
        struct node_kind *kept = arena_alloc(arena, 1, sizeof *kept);
        kept->findings = kind.findings;
        for (int i = 0; i < KIND_COLUMNS; i++)
            kept->cells[i] = arena_strdup(arena, kind.cells[i]);
        ARENA_PUSH(arena, kinds->items, kinds->count, kept);
        found = tsearch(kept, &kinds->tree, by_looks);
    }
    string_list_add(arena, &(*found)->hosts, host);
}

static struct host_part add_node(struct arena *arena, struct job_summary *summary,
                                 struct kinds *kinds, struct records node)
{
    struct arena scratch = {0};
    struct node_findings judged = rules_judge(&scratch, node);
    add_to_kind(arena, kinds, kind_of(&scratch, node, &judged), node.items->host);
    for (int i = 0; i < judged.findings.count; i++)
        add_at_host(arena, summary, judged.findings.items[i]);
    arena_free(&scratch);
    return (struct host_part){node.items->host,
                              node.items->round && summary->job ? 0 : (int)node.count,
                              judged.used_count + judged.idle_count, judged.idle_count};
}

/* Launches of one job have the same GPUs of a host, so it counts once, at its worst. */
static void count_gpus(struct job_summary *summary, struct host_part *parts, int count)
{
    if (count)
        qsort(parts, count, sizeof *parts, by_host);
    for (int i = 0; i < count; summary->nodes++) {
        struct host_part most = {.host = parts[i].host};
        for (; i < count && parts[i].host == most.host; i++) {
            most.ranks += parts[i].ranks;
            most.gpus = parts[i].gpus > most.gpus ? parts[i].gpus : most.gpus;
            most.idle_gpus =
                parts[i].idle_gpus > most.idle_gpus ? parts[i].idle_gpus : most.idle_gpus;
        }
        parts[summary->nodes] = most;
        summary->gpus += most.gpus;
        summary->idle_gpus += most.idle_gpus;
    }
}

static void add_rank(struct arena *arena, struct job_summary *summary, const char *program,
                     int count)
{
    int i = 0;
    while (i < summary->program_count && summary->programs[i].name != program)
        i++;
    if (i == summary->program_count && i < MOST_PROGRAMS)
        ARENA_PUSH(arena, summary->programs, summary->program_count,
                   (struct job_program){program, 0});
    if (i < MOST_PROGRAMS)
        summary->programs[i].ranks += count;
    summary->ranks += count;
}

/* A launch's later rounds may be the children of a few ranks, so only its first must be whole. */
static void count_ranks(struct arena *arena, struct job_summary *summary, struct records launch,
                        bool is_first)
{
    const struct record *first = launch.items;
    long long expected = first->world_size, missing_on_nodes = 0;
    struct found found = found_at(FOUND_MISSING_RANKS, first);
    for (const struct record *rank = first; rank < first + launch.count; rank++) {
        add_rank(arena, summary, rank->program, is_first);
        summary->unconfirmed_ranks += is_first && rank->facts & FACT_UNCONFIRMED;
        summary->runs += is_first && rank->facts & FACT_ALONE;
        expected = rank->rank >= expected ? rank->rank + 1LL : expected;
    }
    if (first->round)
        return;
    for (struct records rest = launch, node; (node = jobs_next_node(&rest)).count;) {
        if (node.items->local_size > (long long)node.count) {
            missing_on_nodes += node.items->local_size - (long long)node.count;
            string_list_add(arena, hosts_with(arena, summary, found), node.items->host);
        }
    }
    long long missing = expected - (long long)launch.count;
    missing = missing > missing_on_nodes ? missing : missing_on_nodes;
    summary->missing_ranks = missing > INT_MAX - summary->missing_ranks
                                 ? INT_MAX
                                 : summary->missing_ranks + (int)missing;
    if (missing)
        hosts_with(arena, summary, found);
}

static void add_endings(struct arena *arena, struct job_summary *summary, struct records job)
{
    const struct record *first = NULL;
    for (const struct record *rank = job.items; rank < job.items + job.count; rank++) {
        const struct record_end *end = record_end_of(rank);
        if (!end && rank->facts & FACT_OWES_END) {
            summary->unended_count++;
            if (rank->rank >= 0)
                number_set_add(arena, &summary->unended, rank->rank);
        }
        if (end && end->status && (!first || end->time < record_end_of(first)->time))
            first = rank;
    }
    number_set_sort(&summary->unended);
    if (!first)
        return;
    int status = record_end_of(first)->status;
    summary->first_failure = arena_printf(
        arena, "first %s %d, %s", first->rank < 0 ? "process" : "rank",
        first->rank < 0 ? first->pid : first->rank,
        status == RECORD_KILLED ? "killed" : arena_printf(arena, "with status %d", status));
    add_at_host(arena, summary, found_at(FOUND_FAILED, first));
}

static const char *name_busiest(struct arena *arena, struct records launch, struct rank_use busiest)
{
    struct number_set ranks = {0};
    int index = -1;
    for (const struct record *rank = launch.items; rank < launch.items + launch.count; rank++) {
        for (int i = 0; rank->host == busiest.rank->host && i < rank->gpu_count; i++) {
            if (rank->gpus[i].identity != busiest.use->identity)
                continue;
            index = rank->gpus[i].index;
            if (rank->rank >= 0)
                number_set_add(arena, &ranks, rank->rank);
        }
    }
    number_set_sort(&ranks);
    struct text name = text_new(arena);
    text_add(&name, "GPU ");
    add_index(&name, index);
    if (ranks.count)
        text_printf(&name, " of rank%s %s", ranks.count > 1 ? "s" : "",
                    number_set_format(arena, &ranks));
    text_printf(&name, " was %.0f%% busy", busiest.use->busy);
    return name.data;
}

/* Returns whether anything was found, which more ranks would not cure. */
static bool add_loads(struct arena *arena, struct job_summary *summary, struct records job)
{
    bool has_found = false;
    for (struct records launch; (launch = jobs_next_launch(&job)).count;) {
        struct rank_use busiest;
        enum finding finding = usage_judge_load(launch, &busiest);
        if (finding == FINDING_COUNT || (finding == FOUND_UNEVEN && summary->busiest))
            continue;
        has_found = true;
        add_at_host(arena, summary, found_at(finding, busiest.rank));
        summary->busiest =
            finding == FOUND_UNEVEN ? name_busiest(arena, launch, busiest) : summary->busiest;
    }
    return has_found;
}

static void add_usage(struct arena *arena, struct job_summary *summary, struct records job)
{
    add_endings(arena, summary, job);
    bool may_add_ranks = !add_loads(arena, summary, job);
    struct arena scratch = {0};
    struct record_list rest = record_list_by_host_if_ended(&scratch, job);
    struct extent extent = intervals_extent(rest);
    summary->elapsed_seconds = rest.count ? extent.to - extent.from : -1;
    summary->usage = hours_of(rest);
    summary->work = WORK_SEEN;
    for (struct record_list ranks;
         (ranks = record_list_next(&rest, offsetof(struct record, host))).count;) {
        struct arena of_host = {0};
        struct intervals intervals = intervals_of(&of_host, ranks);
        struct findings findings = usage_judge(&of_host, ranks, intervals, may_add_ranks);
        enum work_seen work = usage_judge_work(intervals);
        summary->work = work < summary->work ? work : summary->work;
        for (int i = 0; i < findings.count; i++)
            add_at_host(arena, summary, findings.items[i]);
        arena_free(&of_host);
    }
    arena_free(&scratch);
}

static struct string_list platform_of(struct arena *arena, struct records job, enum platform part)
{
    struct string_list values = {0};
    for (const struct record *rank = job.items; rank < job.items + job.count; rank++) {
        int i = 0;
        while (i < values.count && values.items[i] != rank->platform[part])
            i++;
        if (rank->platform[part] && i == values.count && i < MOST_PLATFORMS)
            string_list_add(arena, &values, rank->platform[part]);
    }
    sort_names(&values);
    return values;
}

static void keep_it(void *kind)
{
    (void)kind;
}

struct job_summary job_summary_of(struct arena *arena, struct records job)
{
    struct job_summary summary = {
        .job = job.items->job, .user = job.items->user, .first = job.items};
    struct kinds kinds = {0};
    struct host_part *parts = NULL;
    int part_count = 0;
    cures_share_habits(job);
    for (struct records rest = job, node; (node = jobs_next_node(&rest)).count;)
        ARENA_PUSH(arena, parts, part_count, add_node(arena, &summary, &kinds, node));
    tdestroy(kinds.tree, keep_it);
    count_gpus(&summary, parts, part_count);
    summary.hosts = parts;
    add_usage(arena, &summary, job);
    summary.ensemble = runs_of(arena, job);
    for (enum platform part = 0; part < PLATFORM_COUNT; part++)
        summary.platform[part] = platform_of(arena, job, part);
    for (struct records rest = job, launch; (launch = jobs_next_launch(&rest)).count;)
        count_ranks(arena, &summary, launch, !launch.items->round || !summary.job);
    for (int i = 0; i < kinds.count; i++) {
        sort_names(&kinds.items[i]->hosts);
        ARENA_PUSH(arena, summary.kinds, summary.kind_count, *kinds.items[i]);
    }
    for (int i = 0; i < summary.finding_count; i++)
        sort_names(&summary.findings[i].hosts);
    if (summary.kind_count)
        qsort(summary.kinds, summary.kind_count, sizeof *summary.kinds, commonest_first);
    if (summary.finding_count)
        qsort(summary.findings, summary.finding_count, sizeof *summary.findings, worst_first);
    return summary;
}
