/* Measurements as text. A negative one is not known. Drawings are ASCII unless the locale is UTF-8.
 */
#ifndef GPUAFFINITY_FIGURES_H
#define GPUAFFINITY_FIGURES_H

#include "util/text.h"

const char *figure_text(struct arena *arena, double value, int decimals, const char *unknown);
/* Adds a comma and the JSON member. */
void figure_json(struct text *text, const char *name, double value, int decimals);

/* Such as "12 min 34 s" and "12.1 GiB". */
const char *figure_duration(struct arena *arena, double seconds);
const char *figure_memory(struct arena *arena, double mib);

/* A character for each percentage. */
const char *figure_timeline(struct arena *arena, const double *percents, int count);
/* A bar with its number; NULL if that is not known. */
const char *figure_bar(struct arena *arena, double percent);

#endif
