#include "verdict.h"

#include "file.h"
#include "report.h"
#include "stop.h"

#include <unistd.h>

static bool is_speaker(struct arena *arena, const struct node *node, const struct rank *rank,
                       enum note_kind kind)
{
    if (kind != NOTE_DRIVER)
        return kind == NOTE_RANK || rank->local <= 0;
    for (int local = 0; local < rank->local; local++) {
        struct rank peer = rank_peer(rank, local);
        if (!choose(arena, &node->scheme, &peer, NULL).is_cpu_only)
            return false;
    }
    return true;
}

void verdict_deliver(struct notes *notes, const struct node *node, const struct rank *rank)
{
    struct arena *arena = notes->arena;
    const struct settings *settings = &node->config.settings;
    const char *host = node->subject.host;
    for (int i = 0; i < notes->count; i++) {
        struct note *note = &notes->items[i];
        if (note->delivered || note->kind == NOTE_REPORT)
            continue;
        note->delivered = true;
        if (settings->of[KEY_STRICT].word == STRICT_YES && !notes->error)
            notes_fail(notes, "%s (an error because of %s)", note->text,
                       settings_cite(arena, settings, KEY_STRICT));
        else if (is_speaker(arena, node, rank, note->kind))
            file_write(STDERR_FILENO, arena_printf(arena, "%s: warning: %s\n",
                                                   report_speaker(arena, host, rank), note->text));
    }
    if (notes->error)
        stop_job(STOP_STATUS, arena_printf(arena, "%s: error: %s\n",
                                           report_speaker(arena, host, rank), notes->error));
}
