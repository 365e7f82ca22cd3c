#include "role.h"

#include "util/text.h"

/* Who this process is to the one that wrote the inherited state. */
enum relation {
    RELATION_NONE,
    RELATION_CHILD,     /* a child of a rank that has chosen */
    RELATION_AFTER_RUN, /* the program that per-rank `run` started, or one behind a wrapper script
                         */
    RELATION_NESTED,    /* a rank of a launcher inside that rank */
};

static enum relation relation_to_writer(const struct process_facts *facts)
{
    const struct inherited_state *state = facts->state;
    const struct rank *rank = facts->rank;
    if (!text_same(state->host, facts->host))
        return RELATION_NONE;
    /* Ranks often clear their launcher's variables for a child, which is a child all the same. */
    if (!rank->launcher)
        return state->by_run && !state->launcher ? RELATION_AFTER_RUN : RELATION_CHILD;
    if (!text_same(state->launcher, rank->launcher) || state->local != rank->local ||
        state->world != rank->world || facts->launcher_is_below_writer)
        return RELATION_NESTED;
    return state->by_run ? RELATION_AFTER_RUN : RELATION_CHILD;
}

struct role role_of(const struct process_facts *facts)
{
    enum relation relation = relation_to_writer(facts);
    bool follows_run = relation == RELATION_AFTER_RUN;
    bool list_is_ours =
        relation != RELATION_NONE && text_same(facts->visible, facts->state->written);
    const char *original = list_is_ours ? facts->state->original : facts->visible;

    if (facts->is_launcher)
        return (struct role){ROLE_NONE, facts->visible, false};
    if (relation == RELATION_CHILD)
        return (struct role){list_is_ours && !facts->is_disabled ? ROLE_CHILD : ROLE_NONE,
                             facts->visible, false};
    if (!facts->rank->launcher && !follows_run && facts->trigger != TRIGGER_MPI &&
        !facts->asks_for_claim)
        return (struct role){ROLE_BYSTANDER, facts->visible, false};
    if (facts->has_bad_settings) /* only a rank stops the job */
        return (struct role){ROLE_RANK, original, follows_run};
    if (facts->is_disabled)
        return (struct role){ROLE_NONE, original, follows_run};
    if (facts->driver_has_started)
        return (struct role){follows_run && list_is_ours ? ROLE_CHILD : ROLE_TOO_LATE,
                             facts->visible, follows_run};
    return (struct role){ROLE_RANK, original, follows_run};
}
