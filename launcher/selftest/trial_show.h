/* Prints a node's self-test. docs/selftest.md lists the JSON fields. */
#ifndef GPUAFFINITY_TRIAL_SHOW_H
#define GPUAFFINITY_TRIAL_SHOW_H

#include "result.h"
#include "util/text.h"

/* `reason` says why nothing could be tested, or is NULL. */
void trial_show_text(struct text *text, const char *host, const struct trial *trial,
                     const struct trial_result *result, const char *reason);
void trial_show_json(struct text *text, const char *host, const struct trial *trial,
                     const struct trial_result *result, const char *reason);

#endif
