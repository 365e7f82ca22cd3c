/* Names on this node that need no file, lock or clean-up: Unix sockets in the abstract namespace,
 * under "gpuaffinity/". A name is held until the last descriptor for it is closed.
 * Those that take no arena are safe in a signal handler. */
#ifndef GPUAFFINITY_NODE_SOCKET_H
#define GPUAFFINITY_NODE_SOCKET_H

#include "number_set.h"
#include "socket_names.h"
#include "string_list.h"

#include <stdbool.h>
#include <sys/socket.h>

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

/* Who is at the other end. The id is as this namespace counts it, and 0 if it is out of sight. */
struct ucred node_socket_peer(int connection);
bool node_socket_is_own(int connection); /* of this user */

/* One message, with these descriptors in their order. */
bool node_socket_send(int connection, const void *bytes, size_t length,
                      struct number_set descriptors);
/* Returns the message's length, which may be more than `size`, or -1. Adds its descriptors, which
 * are close-on-exec, to the set. */
ssize_t node_socket_receive(struct arena *arena, int connection, void *bytes, size_t size,
                            struct number_set *descriptors);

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
