/* Names on this node that need no file, lock or clean-up: Unix sockets in the abstract namespace,
 * under "gpuaffinity/". A name is held until the last descriptor for it is closed.
 * Those that take no arena are safe in a signal handler. */
#ifndef GPUAFFINITY_NODE_SOCKET_H
#define GPUAFFINITY_NODE_SOCKET_H

#include "socket_names.h"
#include "string_list.h"

#include <stdbool.h>

/* A non-blocking, close-on-exec socket of this type, or -1 with errno set. */
int node_socket_new(int type);

/* The same, holding `name`. EADDRINUSE means that another process holds it. */
int node_socket_bind(const char *name, int type);

/* False, with errno set, if nobody holds the name or its queue is full. */
bool node_socket_connect(int descriptor, const char *name);

/* "Bind, or else connect": the first to come listens at `name`, and the others connect to it. At
 * most one of the two is a descriptor. Neither is if that failed, with errno set: EPERM where
 * another user listens, and ECONNREFUSED where the listener is just coming or going. */
struct meeting {
    int listener, connection;
};
struct meeting node_socket_meet(const char *name);

/* The id of the process at the other end, as this namespace counts it. 0 if it belongs to another
 * user, or is out of this namespace's sight. */
int node_socket_own_peer(int connection);

/* A connection to this user's own listener at `name`, or -1 with errno set. */
int node_socket_call(const char *name);

/* Whether some process holds the name with a datagram socket. */
bool node_socket_is_held(const char *name);

/* All names that are held, some perhaps several times. Empty without /proc. */
struct string_list node_socket_list(struct arena *arena);
/* What follows `prefix` in each of these names that starts with it. */
struct string_list node_socket_filter(struct arena *arena, const struct string_list *names,
                                      const char *prefix);

/* Whether the descriptor holds one of these names. */
bool node_socket_is_ours(int descriptor);

#endif
