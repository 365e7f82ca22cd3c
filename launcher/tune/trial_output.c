#include "trial_output.h"

#include "util/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A unit or a full stop may follow, but no more digits, as in 1,234 or 1:23. */
static bool read_number(char *text, double *number)
{
    char *end = NULL;
    for (char *at = text; (at = strpbrk(at, "dD")); at++) /* as in Fortran's 1.5D+03 */
        *at = 'e';
    double value = strtod(text, &end);
    bool is_number = end > text && isfinite(value) && !strpbrk(end, "0123456789");
    *number = is_number ? value : *number;
    return is_number;
}

static void match_line(struct arena *arena, const char *line, const regex_t *pattern,
                       struct trial_output *output)
{
    regoff_t length = (regoff_t)strlen(line);
    regmatch_t found[2] = {{0, length}};
    while (found->rm_so < length && regexec(pattern, line, 2, found, REG_STARTEND) == 0) {
        int size = found[1].rm_eo - found[1].rm_so;
        char *group = size ? strndup(line + found[1].rm_so, size) : NULL;
        if (group && read_number(group, &output->number))
            output->has_number = true;
        else if (group && !output->misread)
            output->misread = arena_strndup(arena, line + found[1].rm_so, size);
        free(group);
        *found = (regmatch_t){found->rm_eo + (found->rm_eo == found->rm_so), length};
    }
}

static void note_message(struct arena *arena, const char *line, struct trial_output *output)
{
    const char *ours = strstr(line, "gpuaffinity: ");
    if (ours &&
        (output->message ? !strstr(output->message, ": error: ") && strstr(ours, ": error: ")
                         : strstr(ours, ": error: ") || strstr(ours, ": warning: ")))
        output->message = text_printable(arena, ours);
}

struct trial_output trial_output_read(struct arena *arena, const char *path, const regex_t *pattern)
{
    struct trial_output output = {0};
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; file && (length = getline(&line, &capacity, file)) > 0;) {
        /* A progress bar ends its lines with a carriage return, and binary data has zeros. */
        for (char *piece = line; piece < line + length; piece += strlen(piece) + 1) {
            piece[strcspn(piece, "\r\n")] = '\0';
            note_message(arena, piece, &output);
            if (pattern)
                match_line(arena, piece, pattern, &output);
        }
    }
    free(line);
    if (file)
        fclose(file);
    return output;
}
