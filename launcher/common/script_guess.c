#include "script_guess.h"

#include "rank/script_scan.h"

void script_guess_note(struct arena *arena, const struct process_names *names,
                       const struct settings *settings, struct diagnostics *diagnostics)
{
    struct script_habits habits = {0};
    if (names->argv)
        script_scan_command(arena, names->argv, &habits);
    bool is_main_script = process_names_is_interpreter(names);
    for (int i = 0; i < names->programs.count; i++)
        is_main_script &= !process_names_is_shell(names->programs.items[i]);

    if (!is_main_script && (habits.assigns || habits.starts_mps))
        script_note_wrapper(arena, names->program, diagnostics);
    else if (habits.assigns && settings->of[KEY_CONTEXT].word == CONTEXT_EARLY)
        script_note_main(arena, names->program, diagnostics);
}
