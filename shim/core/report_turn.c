#include "report_turn.h"

#include "util/node_socket.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

struct turn_name {
    char text[32];
};

static struct turn_name turn_name(int pid)
{
    struct turn_name name;
    snprintf(name.text, sizeof name.text, "report/%d", pid);
    return name;
}

int report_turn_offer(int pid)
{
    /* A backlog of 0 has room for one connection, and as nobody accepts it, for no second. */
    int listener = node_socket_bind(turn_name(pid).text, SOCK_STREAM);
    if (listener < 0 || listen(listener, 0) == 0)
        return listener;
    close(listener);
    return -1;
}

bool report_turn_take(int pid)
{
    int connection = node_socket_new(SOCK_STREAM);
    if (connection < 0)
        return false;
    bool is_first = node_socket_connect(connection, turn_name(pid).text);
    close(connection);
    return is_first;
}
