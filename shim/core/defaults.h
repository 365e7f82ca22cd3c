/* Variables that are set only where the user has not. The inherited state tells ours from theirs.
 */
#ifndef GPUAFFINITY_DEFAULTS_H
#define GPUAFFINITY_DEFAULTS_H

#include "decision_data.h"

/* Whether it is set, and not by `run` or a rank above this process. `inherited` may be NULL. */
bool default_is_users(const struct inherited_state *inherited, enum default_variable variable);

/* Sets the variable, or with NULL takes back our earlier value. False if the user has set it. */
bool default_set(struct decision *decision, struct env_changes *changes,
                 enum default_variable variable, const char *value);

#endif
