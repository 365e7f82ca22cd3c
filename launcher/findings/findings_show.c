#include "findings_show.h"

#include "common/layout.h"
#include "config/config.h"

#include <string.h>

struct cure_target found_target(struct arena *arena, const struct found *found)
{
    const struct record *rank = found->rank;
    return (struct cure_target){
        rank->program, rank->config ? rank->config : config_user_file_name(arena), rank->overrides};
}

void cure_show_lead(struct text *text, const char *title, const struct cure *cure,
                    const struct cure_target *target)
{
    struct text line = text_new(text->arena);
    const char *obstacles = cure_obstacles(text->arena, cure, target);
    text_printf(&line, "%s: %s", title, cure->advice ? cure->advice : "");
    if (cure->settings)
        text_printf(&line, "%sput these lines at the end of %s%s%s:",
                    !cure->advice      ? ""
                    : cure->needs_both ? ", and "
                                       : ", or ",
                    target->file, obstacles ? ", and leave out " : "", obstacles ? obstacles : "");
    layout_wrap(text, "", "  ", text_printable(text->arena, line.data));
}

void cure_show_lines(struct text *text, const struct cure *cure, const struct cure_target *target)
{
    struct string_list lines =
        cure->settings ? cure_lines(text->arena, cure, target) : (struct string_list){0};
    for (int i = 0; i < lines.count; i++)
        text_printf(text, "    %s\n", text_printable(text->arena, lines.items[i]));
}

static const char *said_of_runs(struct arena *arena, const char *meaning)
{
    struct text text = text_new(arena);
    for (const char *rank; (rank = strstr(meaning, "rank")); meaning = rank + strlen("rank"))
        text_printf(&text, "%.*srun", (int)(rank - meaning), meaning);
    text_add(&text, meaning);
    return text.data;
}

void found_show(struct text *text, const struct found *found, const char *detail)
{
    const struct finding_row *row = &finding_table[found->finding];
    struct cure_target target = found_target(text->arena, found);
    text_add(text, "\n");
    layout_wrap(text, "", "  ",
                arena_printf(text->arena, "%s%s: %s.", row->code, detail,
                             found->rank->facts & FACT_RUN ? said_of_runs(text->arena, row->meaning)
                                                           : row->meaning));
    cure_show_lead(text, "Cure", &found->cure, &target);
    cure_show_lines(text, &found->cure, &target);
    if (found->cure.is_tunable)
        text_add(text,
                 "To time that first, on a short case: gpuaffinity tune mpirun -n {ranks} ...\n");
}

void findings_show(struct text *text, const struct findings *findings)
{
    for (int i = 0; i < findings->count; i++)
        found_show(text, &findings->items[i], "");
}

void cure_show_json(struct text *text, const struct cure *cure)
{
    text_add(text, "\"cure\":");
    text_json(text, cure->needs_both
                        ? arena_printf(text->arena, "# %s\n%s", cure->advice, cure->settings)
                    : cure->settings ? cure->settings
                    : text_matches_any("gpuaffinity?*", cure->advice)
                        ? cure->advice
                        : arena_printf(text->arena, "# %s", cure->advice));
}
