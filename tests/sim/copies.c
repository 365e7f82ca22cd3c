/* The stand-in driver's copies and IPC. Time is made up, so speeds do not depend on this machine.
 */
#include "include/cuda.h"
#include "machine.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HOST_SPEED = 25, LINK_SPEED = 200, OWN_SPEED = 1000, SLOWER = 5, NO_PEER_ACCESS = 217 };

struct exported {
    int pid, descriptor, gpu;
    size_t size;
    char label[24];
};

static double now_ms;
static struct exported opened;

static int own_gpu(void)
{
    return (int)strtol(simCurrentGpu(), NULL, 10);
}

/* A fault names two GPUs for the link between them, or one for its link to the host. */
static bool has_fault(const char *variable, int other)
{
    const char *gpus = getenv(variable);
    bool names_pair = gpus && strchr(gpus, ',');
    return sim_lists(variable, own_gpu()) &&
           (other < 0 ? !names_pair : other != own_gpu() && sim_lists(variable, other));
}

static int copy(void *target, const void *source, size_t size, int other)
{
    static const void *last_target, *last_source;
    if (!target || !source)
        return 1;
    while (sim_lists("SIM_HANGS", own_gpu()))
        pause();
    if (sim_lists("SIM_CRASHES", own_gpu()))
        _exit(3);
    if (target != last_target || source != last_source) /* repeats are only there to be timed */
        memcpy(target, source, size);
    last_target = target, last_source = source;
    if (has_fault("SIM_WRONG_BYTES", other))
        ((char *)target)[size - 1] = (char)(((const char *)source)[size - 1] + 1);
    double speed = other < 0 ? HOST_SPEED : other == own_gpu() ? OWN_SPEED : LINK_SPEED;
    now_ms += (double)size / 1e6 / speed * (has_fault("SIM_SLOW_LINK", other) ? SLOWER : 1);
    return 0;
}

int cuMemAllocHost_v2(void **memory, size_t size)
{
    SIM_MAY_FAIL();
    return (*memory = malloc(size)) ? 0 : 2;
}

int cuMemcpyHtoDAsync_v2(void *target, const void *source, size_t size, void *stream)
{
    SIM_MAY_FAIL();
    return stream ? 1 : copy(target, source, size, -1);
}

int cuMemcpyDtoHAsync_v2(void *target, void *source, size_t size, void *stream)
{
    return cuMemcpyHtoDAsync_v2(target, source, size, stream);
}

int cuMemcpyDtoDAsync_v2(void *target, void *source, size_t size, void *stream)
{
    return stream ? 1 : copy(target, source, size, opened.gpu);
}

/* Others get the bytes as they are now. */
int cuIpcGetMemHandle(struct cu_ipc_handle *handle, void *memory)
{
    SIM_MAY_FAIL();
    struct exported exported = {getpid(), memfd_create("exported", 0), own_gpu(),
                                malloc_usable_size(memory), ""};
    snprintf(exported.label, sizeof exported.label, "%s", simCurrentGpu());
    memcpy(handle, &exported, sizeof exported);
    return write(exported.descriptor, memory, exported.size) == (ssize_t)exported.size ? 0 : 2;
}

int cuIpcOpenMemHandle_v2(void **memory, struct cu_ipc_handle handle, unsigned flags)
{
    char path[64];
    memcpy(&opened, &handle, sizeof opened);
    if (flags != CU_IPC_LAZY_PEER_ACCESS || opened.pid == getpid() ||
        sim_lists("SIM_DENIED", opened.gpu))
        return 1;
    /* The label of a MIG instance has a dot. */
    if ((strchr(opened.label, '.') || strchr(simCurrentGpu(), '.')) &&
        strcmp(opened.label, simCurrentGpu()) != 0)
        return 1;
    if (has_fault("SIM_NO_IPC", opened.gpu))
        return NO_PEER_ACCESS;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", opened.pid, opened.descriptor);
    int file = open(path, O_RDONLY);
    *memory = mmap(NULL, opened.size, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    return *memory == MAP_FAILED;
}

int cuIpcCloseMemHandle(void *memory)
{
    return munmap(memory, opened.size) != 0;
}

int cuEventCreate(void **event, unsigned flags)
{
    return flags || !(*event = malloc(sizeof now_ms));
}

int cuEventRecord(void *event, void *stream)
{
    *(double *)event = now_ms;
    return stream != NULL;
}

int cuEventSynchronize(void *event)
{
    return !event;
}

int cuEventElapsedTime(float *ms, void *start, void *stop)
{
    *ms = (float)(*(double *)stop - *(double *)start);
    return 0;
}
