/* Names on this node that need no file, lock or clean-up: Unix sockets in the abstract namespace,
 * under "gpuaffinity/". A name is held until the last descriptor for it is closed.
 * All but node_socket_list are safe in a signal handler. */
#ifndef GPUAFFINITY_NODE_SOCKET_H
#define GPUAFFINITY_NODE_SOCKET_H

#include "string_list.h"

#include <stdbool.h>

/* A non-blocking, close-on-exec socket of this type, or -1 with errno set. */
int node_socket_new(int type);

/* The same, holding `name`. EADDRINUSE means that another process holds it. */
int node_socket_bind(const char *name, int type);

/* False, with errno set, if nobody holds the name or its queue is full. */
bool node_socket_connect(int descriptor, const char *name);

/* Whether some process holds the name with a datagram socket. */
bool node_socket_is_held(const char *name);

/* What follows `prefix` in each name that is held, perhaps several times. Empty without /proc. */
struct string_list node_socket_list(struct arena *arena, const char *prefix);

/* Whether the descriptor holds one of these names. */
bool node_socket_is_ours(int descriptor);

#endif
