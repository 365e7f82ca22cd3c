#include "node_socket.h"

#include "file.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME_PREFIX "gpuaffinity/"

struct address {
    struct sockaddr_un socket;
    socklen_t length;
};

static struct address address_of(const char *name)
{
    struct address address = {.socket.sun_family = AF_UNIX};
    char *text = address.socket.sun_path + 1; /* a leading zero makes the name abstract */
    memcpy(stpcpy(text, NAME_PREFIX), name,
           strnlen(name, sizeof address.socket.sun_path - sizeof NAME_PREFIX - 1));
    address.length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(text);
    return address;
}

int node_socket_new(int type)
{
    return socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int node_socket_bind(const char *name, int type)
{
    struct address address = address_of(name);
    int holder = node_socket_new(type);
    if (holder < 0 || bind(holder, (struct sockaddr *)&address.socket, address.length) == 0)
        return holder;
    int error = errno;
    close(holder);
    errno = error;
    return -1;
}

bool node_socket_connect(int descriptor, const char *name)
{
    struct address address = address_of(name);
    return connect(descriptor, (struct sockaddr *)&address.socket, address.length) == 0;
}

struct ucred node_socket_peer(int connection)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

bool node_socket_is_own(int connection)
{
    return node_socket_peer(connection).uid == geteuid();
}

enum { MOST_DESCRIPTORS = 253 /* in one message, by the kernel's rule */ };
union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MOST_DESCRIPTORS * sizeof(int))];
};

bool node_socket_send(int connection, const void *bytes, size_t length,
                      struct number_set descriptors)
{
    size_t size =
        (descriptors.count < MOST_DESCRIPTORS ? descriptors.count : MOST_DESCRIPTORS) * sizeof(int);
    union control control = {.bytes = ""};
    control.header.cmsg_len = CMSG_LEN(size);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    if (size)
        memcpy(CMSG_DATA(&control.header), descriptors.items, size);
    return sendmsg(connection,
                   &(struct msghdr){.msg_iov = &(struct iovec){(void *)bytes, length},
                                    .msg_iovlen = 1,
                                    .msg_control = &control,
                                    .msg_controllen = size ? CMSG_SPACE(size) : 0},
                   MSG_NOSIGNAL) >= 0;
}

ssize_t node_socket_receive(struct arena *arena, int connection, void *bytes, size_t size,
                            struct number_set *descriptors)
{
    union control control = {.bytes = ""};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t length = recvmsg(connection, &message, MSG_TRUNC | MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    for (size_t at = CMSG_LEN(0); at < control.header.cmsg_len; at += sizeof(int)) {
        int descriptor = 0;
        memcpy(&descriptor, control.bytes + at, sizeof descriptor);
        number_set_add(arena, descriptors, descriptor);
    }
    return length;
}

int node_socket_call(const char *name)
{
    int connection = node_socket_new(SOCK_SEQPACKET);
    bool is_connected = connection >= 0 && node_socket_connect(connection, name);
    if (is_connected && node_socket_is_own(connection))
        return connection;
    int error = is_connected ? EPERM : errno;
    close(connection);
    errno = error;
    return -1;
}

struct meeting node_socket_meet(const char *name)
{
    int listener = node_socket_bind(name, SOCK_SEQPACKET);
    if (listener >= 0)
        listen(listener, SOMAXCONN);
    return (struct meeting){listener,
                            listener < 0 && errno == EADDRINUSE ? node_socket_call(name) : -1};
}

bool node_socket_is_held(const char *name)
{
    int probe = node_socket_new(SOCK_DGRAM);
    bool is_held = probe >= 0 && node_socket_connect(probe, name);
    if (probe >= 0)
        close(probe);
    return is_held;
}

struct string_list node_socket_list(struct arena *arena)
{
    enum { LARGEST_TABLE = 64 * 1024 * 1024 };
    struct string_list rests = {0};
    struct text table = text_new(arena);
    const char *mark = " @" NAME_PREFIX;
    file_read("/proc/self/net/unix", LARGEST_TABLE, &table);
    for (char *at = table.data; at && (at = strstr(at, mark));) {
        at += strlen(mark);
        string_list_add(arena, &rests, strsep(&at, "\n"));
    }
    return rests;
}

struct string_list node_socket_filter(struct arena *arena, const struct string_list *names,
                                      const char *prefix)
{
    struct string_list rests = {0};
    size_t length = strlen(prefix);
    for (int i = 0; i < names->count; i++)
        if (strncmp(names->items[i], prefix, length) == 0)
            string_list_add(arena, &rests, names->items[i] + length);
    return rests;
}

bool node_socket_is_ours(int descriptor)
{
    struct address address = {.length = sizeof address.socket};
    return getsockname(descriptor, (struct sockaddr *)&address.socket, &address.length) == 0 &&
           memcmp(address.socket.sun_path, "\0" NAME_PREFIX, sizeof NAME_PREFIX) == 0;
}
