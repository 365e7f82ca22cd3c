#include "ini.h"

#include "section.h"
#include "util/text.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { MOST_NOTES = 16 };

struct reader {
    struct arena *arena;
    struct origin origin;
    const struct process_names *names;
    struct settings *settings;
    struct string_list *matched;
    struct diagnostics *diagnostics;
    bool section_applies;
};

static void complain(struct reader *reader, const char *text, const char *problem, const char *cure)
{
    struct arena *arena = reader->arena;
    if (!diagnostics_failed(reader->diagnostics))
        diagnostics_fail(reader->diagnostics, "bad-line",
                         arena_printf(arena, "%s: %s: %s", settings_where(arena, reader->origin),
                                      text_quote(arena, text), problem),
                         cure);
}

/* Web pages and word processors swap in characters that look like the plain ones. */
static char *plain_copy(struct arena *arena, const char *content, size_t length)
{
    static const struct {
        char typed[4], meant[2];
    } lookalikes[] = {{"\xc2\xa0", " "},     {"\xe2\x80\x9c", "\""}, {"\xe2\x80\x9d", "\""},
                      {"\xe2\x80\x98", "'"}, {"\xe2\x80\x99", "'"},  {"\xe2\x80\x8b", ""},
                      {BYTE_ORDER_MARK, ""}, {"\r\n", "\n"},         {"\r", "\n"}};
    char *copy = arena_strndup(arena, content, length), *kept = copy;
    for (const char *at = copy; *at;) {
        int i = *at == '\r' || (unsigned char)*at >= 0x80 ? 0 : COUNT_OF(lookalikes);
        while (i < COUNT_OF(lookalikes) &&
               strncmp(at, lookalikes[i].typed, strlen(lookalikes[i].typed)) != 0)
            i++;
        if (i == COUNT_OF(lookalikes)) {
            *kept++ = *at++;
            continue;
        }
        at += strlen(lookalikes[i].typed);
        if (*lookalikes[i].meant)
            *kept++ = *lookalikes[i].meant;
    }
    *kept = '\0';
    return copy;
}

static char *trimmed(char *text)
{
    text += text_skip_spaces(text) - text;
    for (char *end = text + strlen(text); end > text && text_is_space(end[-1]);)
        *--end = '\0';
    return text;
}

/* "0;1" and "0 ; 1" are mistyped lists rather than a 0 with a comment, and must not pass
 * for one. */
static bool separates_items(const char *semicolon, bool after_space)
{
    size_t numeric = strspn(semicolon, "0123456789; \t");
    return (!after_space && semicolon[1] && !text_is_space(semicolon[1])) ||
           (!semicolon[numeric] && strpbrk(semicolon, "0123456789"));
}

/* Free text may hold # and ; itself, so there a comment needs a space before it. */
static void cut_comment(char *text, bool free_text, bool is_list)
{
    char quote = '\0';
    for (char *at = text; *at; at++) {
        if (quote) {
            quote = (char)(*at == quote ? '\0' : quote);
        } else if (*at == '"' || *at == '\'') {
            quote = *at;
        } else if (*at == '#' || *at == ';') {
            bool after_space = at == text || text_is_space(at[-1]);
            if (free_text && !after_space)
                continue;
            if (free_text || !is_list || *at == '#' || !separates_items(at, after_space))
                *at = '\0';
            return;
        }
    }
}

static void read_header(struct reader *reader, char *line)
{
    struct arena *arena = reader->arena, scratch = {0};
    cut_comment(line, false, false);
    line = trimmed(line);
    struct section section = section_read(&scratch, line, reader->names);
    reader->section_applies = section.applies;
    if (section.problem)
        complain(reader, line, section.problem, section.cure);
    if (section.stray_kind && reader->diagnostics->count < MOST_NOTES)
        diagnostics_note(
            reader->diagnostics, "odd-section",
            arena_printf(&scratch,
                         "%s: in %s, '%s' is one more name to match, and no second condition",
                         settings_where(&scratch, reader->origin), text_quote(&scratch, line),
                         section.stray_kind),
            "give each condition its own brackets, as in [host a*] [program b]");
    if (section.host_flaw && reader->diagnostics->count < MOST_NOTES)
        diagnostics_advise(reader->diagnostics, SCOPE_NODE, "odd-hosts",
                           arena_printf(&scratch, "%s: in %s, %s",
                                        settings_where(&scratch, reader->origin),
                                        text_quote(&scratch, line), section.host_flaw),
                           (struct cure){.advice = "write hosts as in [host gpu[01-16]]"});
    if (section.applies)
        string_list_add(arena, reader->matched,
                        arena_printf(arena, "%s: %s", settings_where(arena, reader->origin), line));
    arena_free(&scratch);
}

static void read_assignment(struct reader *reader, char *line)
{
    char *value = line + strcspn(line, "=#;");
    if (*value != '=') {
        complain(reader, line, "not a setting", "write 'key = value', or start a comment with #");
        return;
    }
    *value++ = '\0';
    const char *name = trimmed(line);
    enum key key = settings_find(name);
    if (key == KEY_COUNT) {
        key = diagnostics_failed(reader->diagnostics) ? KEY_COUNT : settings_nearest(name);
        complain(reader, name, "there is no such key",
                 key == KEY_COUNT
                     ? "'gpuaffinity --help' lists the keys"
                     : arena_printf(reader->arena, "the nearest is '%s'", setting_table[key].key));
        return;
    }
    cut_comment(value, setting_table[key].is_free_text, setting_table[key].form == FORM_LIST);
    settings_note_line(reader->arena, reader->settings, key, value);
    settings_set(reader->arena, reader->section_applies ? reader->settings : NULL, key, value,
                 reader->origin, reader->diagnostics);
}

static bool is_utf16(const char *content, size_t length)
{
    return length >= 2 && (memcmp(content, "\xff\xfe", 2) == 0 ||
                           memcmp(content, "\xfe\xff", 2) == 0 || !content[0] != !content[1]);
}

void ini_read(struct arena *arena, const char *content, size_t length, struct origin file,
              const struct process_names *names, struct settings *settings,
              struct string_list *matched, struct diagnostics *diagnostics)
{
    if (is_utf16(content, length)) {
        diagnostics_fail(diagnostics, "bad-file",
                         arena_printf(arena, "%s: the file is in UTF-16", file.name),
                         "save it as UTF-8");
        return;
    }
    if (memchr(content, '\0', length)) {
        diagnostics_fail(diagnostics, "bad-file",
                         arena_printf(arena, "%s: the file holds binary data", file.name),
                         "it must be text in UTF-8");
        return;
    }
    struct reader reader = {arena, file, names, settings, matched, diagnostics, true};
    for (char *rest = plain_copy(arena, content, length); rest;) {
        char *line = trimmed(strsep(&rest, "\n"));
        reader.origin.line++;
        if (*line == '[')
            read_header(&reader, line);
        else if (*line && *line != '#' && *line != ';')
            read_assignment(&reader, line);
    }
}
