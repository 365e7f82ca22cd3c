#include "role.h"

#include "util/text.h"

/* Who this process is to the one that wrote the inherited state. */
enum relation {
    RELATION_NONE,
    RELATION_CHILD,     /* a child of a rank that has chosen */
    RELATION_AFTER_RUN, /* the program of per-rank `run`, perhaps behind a wrapper script */
    RELATION_WORKER,    /* a child of a rank that has chosen, but leaves CUDA to its pool */
    RELATION_NESTED,    /* a rank of a launcher inside that rank */
};

/* A rank that submits a job hands it its whole environment. That job may be granted the very GPU
 * that the rank had, and must not take the rank's original list for its own. With no
 * scheduler that we know, only the session tells it from a task whose runner has ended. */
static bool is_another_job(const struct process_facts *facts)
{
    const struct scheduler_job *ours = &facts->job, *theirs = &facts->state->job;
    if (!ours->id)
        return facts->writer_has_ended && text_same(facts->state->host, facts->host) &&
               !(facts->pool_is_open && facts->shares_session);
    return !text_same(ours->id, theirs->id) ||
           (ours->step && !text_same(ours->step, theirs->step) &&
            (facts->step_has_gpus || !facts->state->opens_pool));
}

static enum relation relation_to_writer(const struct process_facts *facts)
{
    const struct inherited_state *state = facts->state;
    const struct rank *rank = facts->rank;
    if (!state->host || is_another_job(facts))
        return RELATION_NONE;
    /* A launcher in a pool's script carries the parent's mask to other nodes. */
    if (!text_same(state->host, facts->host))
        return state->opens_pool && rank->launcher ? RELATION_NESTED : RELATION_NONE;
    if (facts->launcher_is_below_writer)
        return RELATION_NESTED;
    /* Ranks often clear their launcher's variables for a child, which is a child all the same. */
    if (!rank->launcher)
        return state->by_run && !state->launcher ? RELATION_AFTER_RUN : RELATION_CHILD;
    if (!text_same(state->launcher, rank->launcher) || state->local != rank->local ||
        state->world != rank->world)
        return RELATION_NESTED;
    return state->by_run ? RELATION_AFTER_RUN : RELATION_CHILD;
}

static enum role_kind kind_of(const struct process_facts *facts, enum relation relation,
                              bool list_is_ours)
{
    bool follows_run = relation == RELATION_AFTER_RUN, starts_mpi = facts->trigger == TRIGGER_MPI;
    if (facts->is_launcher && !starts_mpi)
        return ROLE_BYSTANDER;
    if (facts->only_observes && relation != RELATION_CHILD)
        return ROLE_OBSERVED;
    if (relation == RELATION_CHILD)
        return list_is_ours && !facts->is_disabled ? ROLE_CHILD : ROLE_NONE;
    if (!facts->rank->launcher && !follows_run && !starts_mpi && !facts->asks_for_claim &&
        relation != RELATION_WORKER)
        return facts->asks_for_usage && facts->trigger == TRIGGER_CUDA && !facts->is_disabled
                   ? ROLE_OBSERVED
                   : ROLE_BYSTANDER;
    if (facts->has_bad_settings) /* only a rank stops the job */
        return ROLE_RANK;
    if (facts->is_disabled)
        return ROLE_NONE;
    if (facts->driver_has_started)
        return follows_run && list_is_ours ? ROLE_CHILD : ROLE_TOO_LATE;
    return ROLE_RANK;
}

enum list_owner role_list_owner(const struct process_facts *facts)
{
    if (facts->program_set_list)
        return LIST_OF_PROGRAM;
    return relation_to_writer(facts) != RELATION_NONE &&
                   text_same(facts->visible, facts->state->written)
               ? LIST_OF_GPUAFFINITY
               : LIST_OF_JOB;
}

struct role role_of(const struct process_facts *facts)
{
    const struct inherited_state *state = facts->state;
    enum relation relation = relation_to_writer(facts);
    enum list_owner owner = role_list_owner(facts);
    bool list_is_ours = owner == LIST_OF_GPUAFFINITY;

    bool joins_pool =
        facts->pool_is_open && relation != RELATION_NONE && rank_is_alone(facts->rank);
    if (joins_pool && relation == RELATION_CHILD)
        relation = RELATION_WORKER;
    struct role role = {.kind = kind_of(facts, relation, list_is_ours),
                        .visible = facts->visible,
                        .follows_run = relation == RELATION_AFTER_RUN,
                        .is_descendant = relation != RELATION_NONE,
                        .joins_pool = joins_pool,
                        .has_own_list = owner == LIST_OF_PROGRAM};
    bool starts_again = role.kind == ROLE_RANK || role.kind == ROLE_OBSERVED ||
                        (role.kind == ROLE_NONE && relation != RELATION_CHILD);
    if (starts_again && list_is_ours && (role.kind == ROLE_RANK || !state->hides_gpus)) {
        role.visible = state->original;
        /* A pool's parent has hidden GPUs only from itself. */
        role.limit = state->hides_gpus && !facts->pool_is_open ? state->written : NULL;
    }
    return role;
}
