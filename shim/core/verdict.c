#include "verdict.h"

#include "file.h"
#include "report.h"
#include "stop.h"

#include <unistd.h>

void verdict_deliver(struct notes *notes, const struct settings *settings, const char *host,
                     const struct rank *rank)
{
    struct arena *arena = notes->arena;
    for (int i = 0; i < notes->count; i++) {
        struct note *note = &notes->items[i];
        if (note->delivered || note->kind == NOTE_REPORT)
            continue;
        note->delivered = true;
        if (settings->of[KEY_STRICT].word == STRICT_YES && !notes->error)
            notes_fail(notes, "%s (an error because of %s)", note->text,
                       settings_cite(arena, settings, KEY_STRICT));
        else if (note->kind == NOTE_RANK || rank->local <= 0)
            file_write(STDERR_FILENO, arena_printf(arena, "%s: warning: %s\n",
                                                   report_speaker(arena, host, rank), note->text));
    }
    if (notes->error)
        stop_job(STOP_STATUS, arena_printf(arena, "%s: error: %s\n",
                                           report_speaker(arena, host, rank), notes->error));
}
