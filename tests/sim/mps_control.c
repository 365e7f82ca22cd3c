/* A stand-in for nvidia-cuda-mps-control: -d or -f is the daemon, and with neither it sends "quit".
 * SIM_MPS_FAULT makes it "fail", "hang" before it listens, "refuse" clients, or be "deaf"
 * to quit. */
#include "mps_client.h"
#include "visible.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_CONNECTIONS = 512, MOST_CONTEXTS = 48, SLICES = 7, NO_CLIENT = -2, NO_CONTEXT = -1 };

static struct pollfd connections[MOST_CONNECTIONS]; /* the first listens */
static int gpu_of[MOST_CONNECTIONS], connection_count = 1;
static struct sim_view served;
static bool is_quitting;

static bool has_fault(const char *fault)
{
    const char *chosen = getenv("SIM_MPS_FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

static int count_clients(int least_gpu, int most_gpu)
{
    int count = 0;
    for (int i = 1; i < connection_count; i++)
        count += gpu_of[i] >= least_gpu && gpu_of[i] <= most_gpu;
    return count;
}

/* The GPU's pool has two connections for each context, and an instance has one slice of it. */
static bool has_room(const struct sim_mps_message *message)
{
    int pool = 2 * MOST_CONTEXTS / (sim_machine()->devices[message->gpu].instance < 0 ? 1 : SLICES);
    return (count_clients(message->gpu, message->gpu) + 1) *
               (message->connections > 2 ? message->connections : 2) <=
           pool;
}

static void answer(int place)
{
    struct sim_mps_message message;
    if (recv(connections[place].fd, &message, sizeof message, 0) != sizeof message) {
        close(connections[place].fd);
        connections[place] = connections[--connection_count];
        gpu_of[place] = gpu_of[connection_count];
        return;
    }
    if (message.verb == SIM_MPS_QUIT) {
        is_quitting = !has_fault("deaf");
        sim_record("told-to-quit", NULL);
        return;
    }
    if (message.verb == SIM_MPS_JOIN)
        message.result = is_quitting || has_fault("refuse") ? 805 : 0;
    else
        message.result = has_room(&message) ? 0 : 808;
    if (!message.result)
        gpu_of[place] = message.verb == SIM_MPS_JOIN ? NO_CONTEXT : message.gpu;
    for (message.served_count = 0; message.served_count < served.count; message.served_count++)
        message.served[message.served_count] =
            (int)(served.devices[message.served_count] - sim_machine()->devices);
    send(connections[place].fd, &message, sizeof message, MSG_NOSIGNAL);
}

static void serve(void)
{
    const char *delay = getenv("SIM_MPS_QUIT_MS");
    for (;;) {
        bool may_leave = is_quitting && !count_clients(NO_CONTEXT, SIM_MOST_DEVICES);
        if (poll(connections, connection_count,
                 !may_leave ? -1
                 : delay    ? (int)strtol(delay, NULL, 10)
                            : 0) == 0)
            return;
        for (int i = connection_count - 1; i > 0; i--)
            if (connections[i].revents)
                answer(i);
        if (connections[0].revents && connection_count < MOST_CONNECTIONS) {
            gpu_of[connection_count] = NO_CLIENT;
            connections[connection_count++] =
                (struct pollfd){accept(connections[0].fd, NULL, NULL), POLLIN, 0};
        }
    }
}

static int run_daemon(bool detaches)
{
    struct sockaddr_un control = sim_mps_address("control"),
                       pid_file = sim_mps_address("nvidia-cuda-mps-control.pid");
    int lock = open(sim_mps_address("control_lock").sun_path, O_RDWR | O_CREAT, 0666);
    if (has_fault("fail") || !*sim_mps_address("control_privileged").sun_path ||
        flock(lock, LOCK_EX | LOCK_NB) != 0) {
        puts("[a time Control 1] Cannot start");
        return 1;
    }
    while (has_fault("hang"))
        pause();
    sim_read_view(&served, false);
    unlink(control.sun_path);
    connections[0] = (struct pollfd){socket(AF_UNIX, SOCK_SEQPACKET, 0), POLLIN, 0};
    if (bind(connections[0].fd, (struct sockaddr *)&control, sizeof control) != 0)
        return 1;
    /* Recorded first, so that whoever finds the daemon ready finds its record too. */
    for (int i = 0; i < served.count; i++)
        sim_record("daemon", served.devices[i]->label);
    if (listen(connections[0].fd, SOMAXCONN) != 0 || (detaches && daemon(1, 0) != 0))
        return 1;
    dprintf(open(pid_file.sun_path, O_WRONLY | O_CREAT | O_TRUNC, 0666), "%d\n", getpid());
    serve();
    unlink(pid_file.sun_path);
    sim_record("quit", NULL);
    _exit(0);
}

int main(int argc, char **argv)
{
    char command[16] = "";
    if (sim_number("CUDA_MPS_PROTOCOL_VERSION", 2) != 2)
        return 1;
    if (argc > 1)
        return run_daemon(strcmp(argv[1], "-d") == 0);
    return !fgets(command, sizeof command, stdin) || strcmp(command, "quit\n") != 0 ||
           !sim_mps_ask(&(struct sim_mps_message){.verb = SIM_MPS_QUIT});
}
