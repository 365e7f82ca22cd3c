#include "defaults.h"

bool default_is_users(const struct inherited_state *inherited, enum default_variable variable)
{
    const char *value = environment_get(default_variable_name(variable));
    return value && !(inherited && text_same(value, inherited->defaults[variable]));
}

bool default_set(struct decision *decision, struct env_changes *changes,
                 enum default_variable variable, const char *value)
{
    const char *name = default_variable_name(variable);
    if (default_is_users(&decision->inherited, variable))
        return false;
    if (value || environment_get(name))
        env_changes_set(changes, name, value);
    decision->state.defaults[variable] = value;
    return true;
}
