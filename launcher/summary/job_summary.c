#include "job_summary.h"

#include "util/number_set.h"
#include "util/text.h"

#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LISTED_RANKS = 8, MOST_PROGRAMS = 8 };

static void add_index(struct text *text, int index)
{
    if (index < 0)
        text_add(text, "?");
    else
        text_json_number(text, index);
}

/* The GPU of each rank, or for many ranks the loads, such as "16 on 0-3". */
static const char *gpus_cell(struct arena *arena, struct records node,
                             const struct verdict *verdict)
{
    struct text cell = text_new(arena);
    for (size_t i = 0; node.count <= MOST_LISTED_RANKS && i < node.count; i++) {
        text_join(&cell, " ", node.items[i].gpu_count ? "" : "-");
        for (int j = 0; j < node.items[i].gpu_count; j++) {
            text_add(&cell, j ? "+" : "");
            add_index(&cell, node.items[i].gpus[j].index);
        }
    }
    for (int i = 0; node.count > MOST_LISTED_RANKS && i < verdict->used_count;) {
        struct number_set alike = {0};
        int load = verdict->used[i].ranks;
        for (; i < verdict->used_count && verdict->used[i].ranks == load; i++)
            if (verdict->used[i].gpu.index >= 0)
                number_set_add(arena, &alike, verdict->used[i].gpu.index);
        number_set_sort(&alike);
        text_join(&cell, ", ",
                  arena_printf(arena, "%d on %s", load,
                               alike.count ? number_set_format(arena, &alike) : "?"));
    }
    return cell.length ? cell.data : "-";
}

static struct node_kind kind_of(struct arena *arena, struct records node,
                                const struct verdict *verdict)
{
    unsigned facts = verdict->facts;
    struct node_kind kind = {.cells = {arena_printf(arena, "%zu", node.count),
                                       gpus_cell(arena, node, verdict),
                                       arena_printf(arena, "%d", verdict->idle_count),
                                       facts & FACT_OBSERVED ? "observe"
                                       : facts & FACT_SELECT ? "select"
                                       : facts & FACT_MASK   ? "mask"
                                                             : "-",
                                       facts & FACT_MPS_ON    ? "on"
                                       : facts & FACT_MPS_OFF ? "off"
                                                              : "-"}};
    for (enum finding finding = 0; finding < FINDING_COUNT; finding++)
        kind.findings |= verdict->cures[finding] ? 1U << finding : 0;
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
    return left->finding != right->finding ? (int)left->finding - (int)right->finding
                                           : strcmp(left->cure, right->cure);
}

static int by_host(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* A host comes once for each launch. */
static void sort_hosts(struct string_list *hosts)
{
    int kept = 0;
    if (hosts->count)
        qsort(hosts->items, hosts->count, sizeof *hosts->items, by_host);
    for (int i = 0; i < hosts->count; i++)
        if (!kept || hosts->items[kept - 1] != hosts->items[i])
            hosts->items[kept++] = hosts->items[i];
    hosts->count = kept;
}

static struct string_list *hosts_with(struct arena *arena, struct job_summary *summary,
                                      enum finding finding, const char *cure)
{
    struct job_finding wanted = {finding, cure, {0}};
    for (int i = 0; i < summary->finding_count; i++)
        if (!worst_first(&summary->findings[i], &wanted))
            return &summary->findings[i].hosts;
    ARENA_PUSH(arena, summary->findings, summary->finding_count, wanted);
    return &summary->findings[summary->finding_count - 1].hosts;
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

static void add_node(struct arena *arena, struct job_summary *summary, struct kinds *kinds,
                     struct records node)
{
    struct arena scratch = {0};
    struct verdict verdict = findings_judge(&scratch, node);
    add_to_kind(arena, kinds, kind_of(&scratch, node, &verdict), node.items->host);
    for (enum finding finding = 0; finding < FINDING_COUNT; finding++)
        if (verdict.cures[finding])
            string_list_add(arena, hosts_with(arena, summary, finding, verdict.cures[finding]),
                            node.items->host);
    summary->gpus += verdict.used_count + verdict.idle_count;
    summary->idle_gpus += verdict.idle_count;
    arena_free(&scratch);
}

/* A launch after the first may be a child of a few ranks, so only the first of each size must be
 * whole. */
static void count_ranks(struct arena *arena, struct job_summary *summary, struct records job)
{
    int first_launch = job.items->launch;
    for (struct records rest = job; rest.count;) {
        long long expected = rest.items->world_size, seen = 0, missing_on_nodes = 0;
        int size = rest.items->world_size;
        while (rest.count && rest.items->world_size == size) {
            struct records node = jobs_next_node(&rest);
            if (node.items->launch != first_launch)
                continue;
            seen += (long long)node.count;
            for (size_t i = 0; i < node.count; i++)
                expected = node.items[i].rank >= expected ? node.items[i].rank + 1LL : expected;
            if (node.items->local_size > (long long)node.count && !first_launch) {
                missing_on_nodes += node.items->local_size - (long long)node.count;
                string_list_add(arena,
                                hosts_with(arena, summary, FOUND_MISSING_RANKS, MISSING_RANKS_CURE),
                                node.items->host);
            }
        }
        long long missing = first_launch                         ? 0
                            : expected - seen > missing_on_nodes ? expected - seen
                                                                 : missing_on_nodes;
        summary->ranks += (int)seen;
        summary->missing_ranks = missing > INT_MAX - summary->missing_ranks
                                     ? INT_MAX
                                     : summary->missing_ranks + (int)missing;
    }
    if (summary->missing_ranks)
        hosts_with(arena, summary, FOUND_MISSING_RANKS, MISSING_RANKS_CURE);
}

static void add_program(struct arena *arena, struct string_list *programs, const char *program)
{
    for (int i = 0; i < programs->count; i++)
        if (programs->items[i] == program)
            return;
    if (program && programs->count < MOST_PROGRAMS)
        string_list_add(arena, programs, program);
}

static void keep_it(void *kind)
{
    (void)kind;
}

struct job_summary job_summary_of(struct arena *arena, struct records job)
{
    struct job_summary summary = {.job = job.items->job, .user = job.items->user};
    struct kinds kinds = {0};
    struct string_list hosts = {0};
    for (size_t i = 0; i < job.count; i++)
        add_program(arena, &summary.programs, job.items[i].program);
    for (struct records rest = job, node; (node = jobs_next_node(&rest)).count;) {
        add_node(arena, &summary, &kinds, node);
        string_list_add(arena, &hosts, node.items->host);
    }
    tdestroy(kinds.tree, keep_it);
    count_ranks(arena, &summary, job);
    sort_hosts(&hosts);
    summary.nodes = hosts.count;
    for (int i = 0; i < kinds.count; i++) {
        sort_hosts(&kinds.items[i]->hosts);
        ARENA_PUSH(arena, summary.kinds, summary.kind_count, *kinds.items[i]);
    }
    for (int i = 0; i < summary.finding_count; i++)
        sort_hosts(&summary.findings[i].hosts);
    if (summary.kind_count)
        qsort(summary.kinds, summary.kind_count, sizeof *summary.kinds, commonest_first);
    if (summary.finding_count)
        qsort(summary.findings, summary.finding_count, sizeof *summary.findings, worst_first);
    return summary;
}
