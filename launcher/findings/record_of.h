/* Turns a report's words into a record's facts, alike for a report that was read and for one that
 * is only planned. Pure. */
#ifndef GPUAFFINITY_RECORD_OF_H
#define GPUAFFINITY_RECORD_OF_H

#include "core/report.h"
#include "record.h"

/* These three are the members of struct record_services. A NULL word is no fact. */
unsigned record_fact(enum record_field field, const char *word);
unsigned record_setting_fact(const char *key, const char *word);
void record_complete(struct record *record, const char *visible, const char *uuid);

/* `node_cpus` may be UNKNOWN. */
struct record record_of_report(struct arena *arena, const struct report *report, int node_cpus);

#endif
