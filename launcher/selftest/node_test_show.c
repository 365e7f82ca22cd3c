#include "node_test_show.h"

#include "common/figures.h"
#include "common/layout.h"
#include "findings/findings_show.h"

enum { MOST_DETAILS = 8 };

static const char *method_of(const struct seat *seat)
{
    return !seat->is_placed || !*seat->pci ? NULL : seat->is_masked ? "mask" : "select";
}

static const char *link_cell(struct arena *arena, const struct link *link)
{
    return link->outcome == WORKED
               ? arena_printf(arena, "%.1f%s", link->speed, link->is_slow ? "!" : "")
           : link->outcome == REFUSED     ? "refused"
           : link->outcome == WRONG_BYTES ? "wrong"
                                          : "-";
}

static void show_ranks(struct text *text, const struct node_test *test)
{
    struct arena *arena = text->arena;
    struct row {
        const char *cells[8];
    } *rows = arena_alloc(arena, test->count + 1, sizeof *rows);
    rows[0] = (struct row){{"RANK", "GPU", "PCI", "METHOD", "MPS", "TO GPU", "FROM GPU", "CPUS"}};
    for (int i = 0; i < test->count; i++) {
        const struct tested_rank *rank = &test->ranks[i];
        const struct seat *seat = &rank->seat;
        rows[i + 1] = (struct row){{arena_printf(arena, "%d", node_test_rank_number(rank)),
                                    seat->index >= 0 ? arena_printf(arena, "%d", seat->index)
                                    : rank->failure || seat->needs_gpu ? "?"
                                                                       : "none",
                                    text_or_null(seat->pci), method_of(seat),
                                    seat->has_mps ? "on" : "off", link_cell(arena, &rank->host[0]),
                                    link_cell(arena, &rank->host[1]), text_or_null(seat->cpus)}};
    }
    text_add(text, "\n");
    layout_table(text, (const char *const *)rows, test->count + 1, COUNT_OF(rows->cells));
}

/* A column whose cells are all NULL is left out, so many ranks on few GPUs still fit. */
static void show_matrix(struct text *text, const struct node_test *test)
{
    struct arena *arena = text->arena;
    size_t width = test->count + 1;
    const char **cells = arena_alloc(arena, width * width, sizeof *cells);
    bool has_read = false;
    cells[0] = "RANK";
    for (int owner = 0; owner < test->count; owner++) {
        bool is_read = false;
        cells[owner + 1] = cells[(owner + 1) * width] =
            arena_printf(arena, "%d", node_test_rank_number(&test->ranks[owner]));
        for (int i = 0; i < test->count; i++)
            is_read |= test->ranks[i].reads[owner].outcome != NOT_TRIED;
        has_read |= is_read;
        for (int i = 0; is_read && i < test->count; i++)
            cells[(i + 1) * width + owner + 1] = link_cell(arena, &test->ranks[i].reads[owner]);
    }
    if (!has_read) {
        text_add(text, "\nNo rank was asked to read another's GPU memory.\n");
        return;
    }
    text_add(text, "\nEach row's rank reads the GPU memory of each column's:\n");
    layout_table(text, cells, (int)width, (int)width);
}

void node_test_show_text(struct text *text, const char *host, const struct node_test *test,
                         const struct node_test_result *result, const char *reason)
{
    text_printf(text, "gpuaffinity selftest on %s: ", host);
    if (reason) {
        text_printf(text, "nothing was tested, because %s\n", reason);
        return;
    }
    text_printf(text, "%d rank%s, speeds in GB/s\n", test->count, test->count == 1 ? "" : "s");
    show_ranks(text, test);
    if (test->count > 1)
        show_matrix(text, test);
    text_add(text, result->findings.count ? "" : "\nAll checks passed.\n");
    for (int i = 0; i < result->findings.count; i++) {
        const struct string_list *details = &result->details[result->findings.items[i].finding];
        struct text line = text_new(text->arena);
        for (int j = 0; j < details->count && j < MOST_DETAILS; j++)
            text_printf(&line, "%s%s", j ? ", " : " in ", details->items[j]);
        if (details->count > MOST_DETAILS)
            text_printf(&line, " and %d more", details->count - MOST_DETAILS);
        found_show(text, &result->findings.items[i], line.data);
    }
}

static void add_string(struct text *text, const char *lead, const char *value)
{
    text_add(text, lead);
    text_json(text, value);
}

static void add_rank(struct text *text, const struct node_test *test,
                     const struct tested_rank *rank)
{
    text_add(text, "{\"rank\":");
    text_json_number(text, node_test_rank_number(rank));
    text_add(text, ",\"gpu\":");
    text_json_number(text, rank->seat.index);
    add_string(text, ",\"meant_pci\":", text_or_null(rank->seat.meant_pci));
    add_string(text, ",\"pci\":", text_or_null(rank->seat.pci));
    add_string(text, ",\"method\":", method_of(&rank->seat));
    add_string(text, ",\"cpus\":", text_or_null(rank->seat.cpus));
    add_string(text, ",\"failure\":", rank->failure);
    figure_json(text, "to_gpu", rank->host[0].outcome == WORKED ? rank->host[0].speed : -1, 1);
    figure_json(text, "from_gpu", rank->host[1].outcome == WORKED ? rank->host[1].speed : -1, 1);
    text_printf(text, ",\"mps\":%s,\"reads\":[", rank->seat.has_mps ? "true" : "false");
    for (int i = 0; i < test->count; i++)
        text_printf(text, rank->reads[i].outcome == WORKED ? "%s%.1f" : "%snull", i ? "," : "",
                    rank->reads[i].speed);
    text_add(text, "]}");
}

void node_test_show_json(struct text *text, const char *host, const struct node_test *test,
                         const struct node_test_result *result, const char *reason)
{
    add_string(text, "{\"host\":", host);
    text_printf(text, ",\"passed\":%s", reason || result->findings.count ? "false" : "true");
    add_string(text, ",\"reason\":", reason);
    text_add(text, ",\"ranks\":[");
    for (int i = 0; i < test->count; i++) {
        text_add(text, i ? "," : "");
        add_rank(text, test, &test->ranks[i]);
    }
    text_add(text, "],\"findings\":[");
    for (int i = 0; i < result->findings.count; i++) {
        const struct found *found = &result->findings.items[i];
        const struct string_list *details = &result->details[found->finding];
        text_printf(text, "%s{\"code\":\"%s\",\"where\":[", i ? "," : "",
                    finding_table[found->finding].code);
        for (int j = 0; j < details->count; j++)
            add_string(text, j ? "," : "", details->items[j]);
        text_add(text, "],");
        cure_show_json(text, &found->cure);
        text_add(text, "}");
    }
    text_add(text, "]}\n");
}
