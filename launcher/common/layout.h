/* Laying text out for a terminal. */
#ifndef GPUAFFINITY_LAYOUT_H
#define GPUAFFINITY_LAYOUT_H

#include "util/text.h"

/* Adds `lead` and `line`, broken after spaces and commas to fit 80 columns. The later pieces start
 * with `indent`. */
void layout_wrap(struct text *text, const char *lead, const char *indent, const char *line);

/* Adds cells[row * columns + column] in aligned columns. Row 0 has the headings. A column whose
 * other cells are all NULL is left out. */
void layout_table(struct text *text, const char *const *cells, int rows, int columns);

#endif
