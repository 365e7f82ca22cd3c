#include "exports.h"

#include "util/text.h"

static const char *number(struct arena *arena, int value)
{
    return value == UNKNOWN ? NULL : arena_printf(arena, "%d", value);
}

struct string_list exports_expand(struct arena *arena, const struct node *node,
                                  const struct placement *placement)
{
    const struct settings *settings = &node->config.settings;
    struct text cards = text_new(arena);
    for (int i = 0; i < placement->binding.nics.count; i++)
        text_join(&cards, ",", placement->binding.nics.items[i]);
    /* In the order of EXPORT_LETTERS. */
    const char *values[] = {
        number(arena, placement->rank.local),
        number(arena, placement->rank.world),
        number(arena, placement->group.count ? placement->group.gpus[0]->index : UNKNOWN),
        cards.length ? cards.data : NULL,
        node->job,
        node->user,
        node->names.host,
        placement->binding.cores ? number(arena, placement->binding.cores) : NULL};
    const struct list *lists[] = {&settings->exports, &settings->cpu_exports};
    struct string_list assignments = {0};
    for (int role = 0; role < (placement->group.count ? 1 : 2); role++) {
        for (int i = 0; i < lists[role]->item_count; i++) {
            const char *assignment =
                text_expand(arena, lists[role]->items[i].name, EXPORT_LETTERS, values);
            if (assignment)
                string_list_add(arena, &assignments, assignment);
        }
    }
    return assignments;
}
