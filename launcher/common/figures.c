#include "figures.h"

#include <langinfo.h>
#include <locale.h>
#include <string.h>

const char *figure_text(struct arena *arena, double value, int decimals, const char *unknown)
{
    return value < 0 ? unknown : arena_printf(arena, "%.*f", decimals, value);
}

void figure_json(struct text *text, const char *name, double value, int decimals)
{
    if (value < 0)
        text_printf(text, ",\"%s\":null", name);
    else
        text_printf(text, ",\"%s\":%.*f", name, decimals, value);
}

const char *figure_duration(struct arena *arena, double seconds)
{
    long whole = (long)(seconds + 0.5);
    return whole >= 3600 ? arena_printf(arena, "%ld h %ld min", whole / 3600, whole / 60 % 60)
           : whole >= 60 ? arena_printf(arena, "%ld min %ld s", whole / 60, whole % 60)
                         : arena_printf(arena, "%.*f s", whole < 10, seconds);
}

const char *figure_memory(struct arena *arena, double mib)
{
    return mib < 1024 ? arena_printf(arena, "%.0f MiB", mib)
                      : arena_printf(arena, "%.1f GiB", mib / 1024);
}

static bool has_utf8(void)
{
    static int answer = -1;
    if (answer < 0)
        answer = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    return answer;
}

const char *figure_timeline(struct arena *arena, const double *percents, int count)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, *const plain[] = {
                                                                                      "_", ".", ":",
                                                                                      "-", "=", "+",
                                                                                      "*", "#"};
    struct text text = text_new(arena);
    for (int i = 0; i < count; i++)
        text_add(&text,
                 percents[i] < 0
                     ? "?"
                     : (has_utf8()
                            ? blocks
                            : plain)[(int)(percents[i] * (COUNT_OF(blocks) - 1) / 100 + 0.5)]);
    return text.data;
}

const char *figure_bar(struct arena *arena, double percent)
{
    enum { CELLS = 10 };
    struct text text = text_new(arena);
    for (int i = 0; i < CELLS; i++) {
        bool is_full = i + 0.5 < percent * CELLS / 100;
        text_add(&text, has_utf8() ? (is_full ? "█" : "░") : (is_full ? "#" : "."));
    }
    text_printf(&text, " %3.0f%%", percent);
    return percent < 0 ? NULL : text.data;
}
