#include "defaults.h"

bool default_is_ours(const struct decision *decision, enum default_variable variable)
{
    const char *value = environment_get(default_variable_name(variable));
    return value && text_same(value, decision->inherited.defaults[variable]);
}

bool default_set(struct decision *decision, struct env_changes *changes,
                 enum default_variable variable, const char *value)
{
    const char *name = default_variable_name(variable);
    if (environment_get(name) && !default_is_ours(decision, variable))
        return false;
    if (value || environment_get(name))
        env_changes_set(changes, name, value);
    decision->state.defaults[variable] = value;
    return true;
}
