#include "mps_client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct sockaddr_un sim_mps_address(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *directory = getenv("CUDA_MPS_PIPE_DIRECTORY");
    if (!directory || snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", directory,
                               name) >= (int)sizeof address.sun_path)
        *address.sun_path = '\0';
    return address;
}

bool sim_mps_ask(struct sim_mps_message *message)
{
    static int connection = -1;
    int saved_errno = errno;
    if (connection < 0) {
        struct sockaddr_un address = sim_mps_address("control");
        connection = *address.sun_path ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) : -1;
        if (connect(connection, (struct sockaddr *)&address, sizeof address) != 0) {
            close(connection);
            connection = -1;
            errno = saved_errno;
            return false;
        }
    }
    if (send(connection, message, sizeof *message, MSG_NOSIGNAL) < 0 ||
        recv(connection, message, sizeof *message, 0) <= 0)
        message->result = 805;
    return true;
}
