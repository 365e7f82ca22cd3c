#include "job_abort.h"

#include "util/environment.h"
#include "util/text.h"

#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 1000, GRACE_MS = 200 };

void job_abort_await_reader(void)
{
    struct stat status;
    int unread = 0;
    if (fstat(STDERR_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
        return;
    for (int waited = 0; waited < PATIENCE_MS; waited++) {
        if (ioctl(STDERR_FILENO, FIONREAD, &unread) != 0 || !unread)
            break;
        poll(NULL, 0, 1);
    }
}

static void ask(int channel, const char *request)
{
    char reply[512];
    if (send(channel, request, strlen(request), MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
        poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, PATIENCE_MS) > 0)
        recv(channel, reply, sizeof reply, MSG_DONTWAIT);
}

/* Hydra's -pmi-port hands out an address instead of a descriptor. */
static int connect_to_pmi_port(void)
{
    const char *address = environment_get("PMI_PORT"), *id = environment_get("PMI_ID");
    char host[256], port[8], greeting[64];
    struct addrinfo *found = NULL;
    if (!address || !id || sscanf(address, "%255[^:]:%7[0-9]", host, port) != 2 ||
        getaddrinfo(host, port,
                    &(struct addrinfo){.ai_family = AF_INET, .ai_socktype = SOCK_STREAM},
                    &found) != 0)
        return -1;
    int channel = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1},
               sizeof(struct timeval));
    if (channel < 0 || connect(channel, found->ai_addr, found->ai_addrlen) != 0)
        return -1;
    snprintf(greeting, sizeof greeting, "cmd=initack pmiid=%.16s\n", id);
    ask(channel, greeting);
    return channel;
}

/* PMI launchers do not notice a rank that exits before MPI_Init: its peers would wait for ever. */
static void abort_through_pmi(int exit_status)
{
    const char *inherited = environment_get("PMI_FD");
    struct stat status;
    int channel = -1;
    if (!inherited || !text_to_number(inherited, &channel))
        channel = connect_to_pmi_port();
    if (fstat(channel, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    ask(channel, "cmd=init pmi_version=1 pmi_subversion=1\n");
    char request[32];
    snprintf(request, sizeof request, "cmd=abort exitcode=%d\n", exit_status);
    ask(channel, request);
}

void job_abort(int status)
{
    signal(SIGPIPE, SIG_IGN);
    if (ftrylockfile(stdout) == 0)
        fflush_unlocked(stdout);
    job_abort_await_reader();
    poll(NULL, 0, GRACE_MS); /* lets the other ranks that are at fault say why */
    abort_through_pmi(status);
    _exit(status);
}
