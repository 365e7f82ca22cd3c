#include "layout.h"

#include <string.h>

enum { WIDTH = 80, GAP = 2 };

void layout_wrap(struct text *text, const char *lead, const char *indent, const char *line)
{
    do {
        size_t room = WIDTH - strlen(lead), length = strnlen(line, room + 1);
        if (length > room) {
            for (length = room; length && line[length] != ' ' && line[length - 1] != ',';)
                length--;
            length = length ? length : strcspn(line, " "); /* a long path stays whole */
        }
        text_add(text, lead);
        text_append(text, line, length);
        text_add(text, "\n");
        line = text_skip_spaces(line + length);
        lead = indent;
    } while (*line);
}

/* In characters, of which UTF-8 has one for each byte that continues no other. */
static size_t width_of(const char *cell)
{
    size_t width = 0;
    for (; *cell; cell++)
        width += ((unsigned char)*cell & 0xc0) != 0x80;
    return width;
}

static int column_width(const char *const *cells, int rows, int columns)
{
    size_t width = 0;
    for (int row = 1; row < rows; row++) {
        const char *cell = cells[(size_t)row * columns];
        width = cell && width_of(cell) > width ? width_of(cell) : width;
    }
    return (int)(width && width_of(cells[0]) > width ? width_of(cells[0]) : width);
}

void layout_table(struct text *text, const char *const *cells, int rows, int columns)
{
    int *widths = arena_alloc(text->arena, columns, sizeof *widths);
    for (int column = 0; column < columns; column++)
        widths[column] = column_width(cells + column, rows, columns);
    for (int row = 0; row < rows; row++) {
        int padding = 0;
        for (int column = 0; column < columns; column++, cells++) {
            if (!widths[column])
                continue;
            const char *cell = *cells ? *cells : "-";
            for (; padding > 0; padding--)
                text_append(text, " ", 1);
            text_add(text, cell);
            padding = widths[column] + GAP - (int)width_of(cell);
        }
        text_add(text, "\n");
    }
}
