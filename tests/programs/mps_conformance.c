/* How an MPS daemon behaves, as far as gpuaffinity relies on it. This must pass unchanged on a real
 * node and on the simulated one. Its clients do no work, and end by themselves. */
#include <cuda.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONTROL "nvidia-cuda-mps-control"
#define EXPECT(condition) \
    (void)((condition) || ((failures++), printf("line %d: not true: %s\n", __LINE__, #condition)))

enum { NO_CLIENT = 1000, CLIENT, MOST_CLIENTS = 48, PATIENCE_MS = 20000 };

static char directory[] = "/tmp/mps-conformance.XXXXXX";
static int failures, lifeline[2];

static int shell(const char *command)
{
    return WEXITSTATUS(system(command)); /* NOLINT(cert-env33-c): fixed commands */
}

static int answers(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/control", directory);
    int probe = socket(AF_UNIX, SOCK_SEQPACKET, 0),
        result = connect(probe, (struct sockaddr *)&address, sizeof address);
    close(probe);
    return result == 0;
}

/* CLIENT, NO_CLIENT or the driver's error. With `stays`, it keeps a context until
 * `lifeline` ends. */
static int try_client(int stays)
{
    int answer[2], result = 0, is_client = 0;
    if (pipe(answer) != 0)
        return -1;
    if (fork() == 0) {
        close(lifeline[1]);
        result = cuInit(0);
        result = result ? result : cuDeviceGetAttribute(&is_client, CU_ATTRIBUTE_MPS_ENABLED, 0);
        result = result || !stays ? result : cuDevicePrimaryCtxRetain(&(void *){NULL}, 0);
        int outcome = result ? result : NO_CLIENT + is_client;
        (void)!write(answer[1], &outcome, sizeof outcome);
        _exit(stays && !result && read(lifeline[0], &outcome, 1));
    }
    close(answer[1]);
    (void)!read(answer[0], &result, sizeof result);
    close(answer[0]);
    return result;
}

static void release_clients(void)
{
    close(lifeline[1]);
    while (wait(NULL) > 0)
        continue;
}

int main(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    if (!mkdtemp(directory) || chdir(directory) != 0 || pipe2(lifeline, O_CLOEXEC) != 0)
        return 1;
    setenv("CUDA_MPS_PIPE_DIRECTORY", directory, 1);
    setenv("CUDA_MPS_LOG_DIRECTORY", directory, 1);
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    EXPECT(!answers() && try_client(0) == NO_CLIENT);
    EXPECT(shell("export CUDA_MPS_PIPE_DIRECTORY=$PWD/$(printf %077d 0); "
                 "mkdir $CUDA_MPS_PIPE_DIRECTORY; " CONTROL " -d >/dev/null 2>&1") == 1);
    EXPECT(shell(CONTROL " -d >/dev/null 2>&1") == 0 && answers());
    EXPECT(shell(CONTROL " -d >/dev/null 2>&1") != 0);

    /* A client counts within the GPUs that the daemon serves. */
    setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    EXPECT(try_client(0) == CU_NO_DEVICE);
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);

    int clients = 0, result = 0;
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "8", 1);
    while (clients < MOST_CLIENTS && (result = try_client(1)) == CLIENT)
        clients++;
    EXPECT(clients >= MOST_CLIENTS / 4 && clients < MOST_CLIENTS / 2); /* the next error varies */
    unsetenv("CUDA_DEVICE_MAX_CONNECTIONS");
    release_clients();
    EXPECT(pipe2(lifeline, O_CLOEXEC) == 0);

    clients = 0;
    while (clients < 2 * MOST_CLIENTS && (result = try_client(1)) == CLIENT)
        clients++;
    EXPECT(clients >= MOST_CLIENTS && result == 808);

    /* No client comes for a second: with one, NVIDIA's daemon at times outlived the quit. */
    EXPECT(shell("echo quit | " CONTROL " >/dev/null 2>&1 & sleep 1") == 0);
    for (int waited = 0; waited < PATIENCE_MS && (result = try_client(0)) != 805; waited += 100)
        usleep(100 * 1000);
    EXPECT(result == 805);
    release_clients();
    for (int waited = 0; waited < PATIENCE_MS && answers(); waited++)
        usleep(1000);
    EXPECT(!answers());
    EXPECT(access("control", F_OK) == 0);
    EXPECT(try_client(0) == NO_CLIENT);

    shell("rm -r \"$CUDA_MPS_PIPE_DIRECTORY\"");
    return failures || puts("conforms") < 0;
}
