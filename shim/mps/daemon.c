#include "daemon.h"

#include "util/clock.h"
#include "util/environment.h"
#include "util/file.h"
#include "util/helper.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The first client waits for the daemon's server to start on every GPU. */
enum { PATIENCE_MS = 20000, LONGEST_ANSWER = 65536 };

int mps_most_clients(const struct gpu *gpu, int cuda_version)
{
    enum { VOLTA = 7, CUDA_13_0 = 13000, USUAL_CONNECTIONS = 2, MOST_CONNECTIONS = 32 };
    if (gpu->generation && gpu->generation < VOLTA)
        return 16;
    int most = cuda_version > CUDA_13_0 ? 60 : 48, connections = 0;
    const char *asked = environment_get("CUDA_DEVICE_MAX_CONNECTIONS");
    if (gpu->slices && gpu->slices < gpu->all_slices)
        most = most * gpu->slices / gpu->all_slices;
    /* Each client keeps its connections out of the server's total. */
    if (asked && text_to_number(asked, &connections) && connections > USUAL_CONNECTIONS)
        most = most * USUAL_CONNECTIONS /
               (connections < MOST_CONNECTIONS ? connections : MOST_CONNECTIONS);
    return most > 1 ? most : 1;
}

const char *mps_directory(void)
{
    const char *directory = environment_get(MPS_PIPE_VARIABLE);
    return directory ? directory : "/tmp/nvidia-mps";
}

bool mps_daemon_answers(const char *directory)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s/control", directory) >=
        (int)sizeof address.sun_path)
        return false;
    int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return false;
    /* A full queue, or a socket of another type, has a listener too. */
    bool answers = connect(probe, (struct sockaddr *)&address, sizeof address) == 0 ||
                   errno == EAGAIN || errno == EPROTOTYPE;
    close(probe);
    return answers;
}

const char *mps_find_control(struct arena *arena, struct diagnostics *diagnostics)
{
    const char *path = file_find_program(arena, MPS_CONTROL_PROGRAM),
               *smi = file_find_program(arena, "nvidia-smi");
    if (!path && smi)
        path = file_find_program(arena, arena_printf(arena, "%s/" MPS_CONTROL_PROGRAM,
                                                     dirname(file_real_path(arena, smi))));
    if (!path)
        diagnostics_fail(diagnostics, "mps-failed",
                         MPS_CONTROL_PROGRAM " is neither on PATH nor beside nvidia-smi",
                         "add its directory to PATH, or have the driver's compute utilities "
                         "installed");
    return path;
}

struct string_list mps_served_gpus(struct arena *arena, const char *command, const char *visible)
{
    int ends[2];
    if (!command || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct string_list){0};
    int theirs = helper_move_descriptor(ends[1]);
    struct env_changes changes = {.arena = arena};
    env_changes_set(&changes, VISIBLE_VARIABLE, visible);
    bool has_started = helper_start(
        arena, command, (const char *[]){"devices", arena_printf(arena, "%d", theirs), NULL},
        env_changes_preview(&changes), &(struct number_set){&theirs, 1});
    close(theirs);
    char *answer = arena_alloc(arena, LONGEST_ANSWER, 1);
    if (has_started && clock_await(ends[0], clock_ms() + PATIENCE_MS))
        recv(ends[0], answer, LONGEST_ANSWER - 1, MSG_DONTWAIT);
    close(ends[0]);
    return string_list_split(arena, answer, ",");
}
