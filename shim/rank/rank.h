/* Reads which rank this process is from its launcher's variables. Where several launchers have left
 * variables, the process tree tells which came last. Malformed variables are warnings. */
#ifndef GPUAFFINITY_RANK_H
#define GPUAFFINITY_RANK_H

#include "config/process_names.h"
#include "util/diagnostics.h"

enum { UNKNOWN = -1 };

/* All numbers come from one launcher, and each may be UNKNOWN. */
struct rank {
    const char *launcher; /* NULL for a process that is no rank */
    int local, local_size, world, world_size;
    const char *local_variable; /* where `local` was read */
    int launcher_pid;           /* the ancestor that started this rank, or 0 */
    bool launcher_is_daemon;    /* that ancestor bears the name of a launcher's daemon */
    bool has_unknown_launcher;  /* a launcher started it, but gives no local rank that we know of */
    bool is_spawned;            /* by MPI_Comm_spawn */
    bool is_singleton;          /* an MPI program with no launcher at all; set by the caller */
};

#define RANK(name, local_, local_size_, world_, world_size_) \
    ((struct rank){.launcher = (name),                       \
                   .local = (local_),                        \
                   .local_size = (local_size_),              \
                   .world = (world_),                        \
                   .world_size = (world_size_)})
#define NO_RANK RANK(NULL, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN)

/* Asks the innermost launcher, or `custom_variable` if that is not NULL and is set. A malformed
 * variable gives a warning and UNKNOWN. */
struct rank rank_detect(struct arena *arena, const char *custom_variable,
                        struct diagnostics *diagnostics);

/* The same for a child of `parent`, whose environment the caller has made its own. */
struct rank rank_detect_below(struct arena *arena, int parent, const char *custom_variable,
                              struct diagnostics *diagnostics);

/* Whether it has no launcher, or is its launch's only rank. */
static inline bool rank_is_alone(const struct rank *rank)
{
    return rank->world_size == 1
               ? !rank->is_spawned
               : rank->local_size == UNKNOWN && !rank->launcher && !rank->has_unknown_launcher;
}

/* Whether other ranks of its launch may be on this node. */
static inline bool rank_has_peers(const struct rank *rank)
{
    return (rank->launcher || rank->has_unknown_launcher) &&
           (rank->local_size != 1 || rank->is_spawned);
}

/* The one that people call it by: its world rank, or else its local rank. */
static inline int rank_number(const struct rank *rank)
{
    return rank->world == UNKNOWN ? rank->local : rank->world;
}

/* Another rank of the same node, whose world ranks are taken to be consecutive. */
struct rank rank_peer(const struct rank *rank, int local);

/* Whether the rank's launcher is nearer to this process than its ancestor `pid`, or is that
 * ancestor. If so, this is a rank of its own and no child of `pid`'s rank. */
bool rank_was_launched_below(struct arena *arena, const struct rank *rank, int pid);

/* Whether it has peers, and a PID namespace that was made for it alone. */
bool rank_has_own_namespace(struct arena *arena, const struct rank *rank);

/* Whether these are the names of a launcher or one of its daemons. No launcher links MPI itself. */
bool rank_is_launcher(const struct process_names *names);

#define MPI_LIBRARIES "libmpi.so* libmpi_* libmpich*"

#endif
