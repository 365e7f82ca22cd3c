#include "doctor_say.h"

#include "common/layout.h"

void doctor_say(struct doctor *doctor, enum severity severity, const char *topic, const char *cure,
                const char *format, ...)
{
    static const char *const labels[] = {[FINE] = "ok", [RISKY] = "risk", [BROKEN] = "BROKEN"};
    static const char indent[] = "                 ";
    size_t start = doctor->text.length;
    va_list arguments;
    va_start(arguments, format);
    layout_wrap(&doctor->text, arena_printf(doctor->arena, "%-6s %-9s ", labels[severity], topic),
                indent, arena_vprintf(doctor->arena, format, arguments));
    va_end(arguments);
    if (cure) /* unbroken, so that it can be copied */
        text_printf(&doctor->text, "%scure: %s\n", indent, cure);
    if (severity != FINE)
        string_list_add(doctor->arena, &doctor->problems,
                        arena_strdup(doctor->arena, doctor->text.data + start));
    doctor->found_broken |= severity == BROKEN;
}

bool doctor_relay(struct doctor *doctor, enum severity of_warnings, const char *topic,
                  struct diagnostics *diagnostics)
{
    const char *strict = settings_strict(doctor->arena, &doctor->node.config.settings);
    struct cure_target target =
        config_cure_target(doctor->arena, &doctor->node.config, doctor->node.names.program);
    int count = diagnostics->count + diagnostics_failed(diagnostics);
    for (int i = 0; i < count; i++) {
        const struct diagnostic *item =
            i < diagnostics->count ? &diagnostics->items[i] : &diagnostics->error;
        doctor_say(doctor,
                   diagnostic_is_fatal(item, strict) || text_same(item->code, SITE_MISTAKE_CODE)
                       ? BROKEN
                   : item->level == LEVEL_NOTE ? RISKY
                                               : of_warnings,
                   topic, cure_sentence(doctor->arena, &item->cure, &target), "%s", item->cause);
    }
    diagnostics_free(diagnostics);
    return !count;
}

bool doctor_is_interpreter(const struct doctor *doctor)
{
    return doctor->node.names.argv && process_names_script(doctor->node.names.argv);
}
