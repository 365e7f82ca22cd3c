#include "worker.h"

#include "core/affinity.h"
#include "gpu/driver.h"
#include "protocol.h"
#include "rank/inherited_state.h"
#include "util/environment.h"
#include "util/text.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BYTES = 64 << 20, WORDS = BYTES / sizeof(uint64_t), HOST_ROUNDS = 4, GPU_ROUNDS = 16 };

struct worker {
    struct arena arena;
    DRIVER_FUNCTIONS(VENDOR_MEMBER)
    COPY_FUNCTIONS(VENDOR_MEMBER)
    VENDOR_MEMBER(cuGetProcAddress, const char *, void **, int, uint64_t)
    void *shared, *own, *pinned, *start, *stop;
    struct answer answer;
};

enum direction { TO_GPU, FROM_GPU, ON_GPUS };

static bool note(struct worker *worker, const char *call, int result)
{
    if (result != CU_OK) {
        worker->answer.error = result;
        snprintf(worker->answer.call, sizeof worker->answer.call, "%s", call);
    }
    return result == CU_OK;
}

#define TRY(function, ...) note(worker, #function, DRIVER_CALL(worker, function, __VA_ARGS__))

/* Through dlsym, which is where the library meets a real program too. */
static void load_driver(struct worker *worker)
{
    void *handle = dlopen("libcuda.so.1", RTLD_NOW);
#define LOAD(name, ...) worker->name = handle ? (int (*)(__VA_ARGS__))dlsym(handle, #name) : NULL;
    DRIVER_FUNCTIONS(LOAD)
    COPY_FUNCTIONS(LOAD)
    LOAD(cuGetProcAddress, const char *, void **, int, uint64_t)
}

/* As the CUDA runtime does: the thread's context, or else that of device 0. */
static bool get_context(struct worker *worker)
{
    enum { CUDA_11_3 = 11030 };
    void *context = NULL, *function = NULL;
    if (DRIVER_CALL(worker, cuGetProcAddress, "cuGetProcAddress", &function, CUDA_11_3, 0) == CU_OK)
        worker->cuGetProcAddress = (int (*)(const char *, void **, int, uint64_t))function;
    if (DRIVER_CALL(worker, cuGetProcAddress, "cuCtxGetCurrent", &function, CUDA_11_3, 0) == CU_OK)
        worker->cuCtxGetCurrent = (int (*)(void **))function;
    return TRY(cuCtxGetCurrent, &context) &&
           (context ||
            (TRY(cuDevicePrimaryCtxRetain, &context, 0) && TRY(cuCtxSetCurrent, context)));
}

static void take_seat(struct worker *worker)
{
    struct arena *arena = &worker->arena;
    struct seat *seat = &worker->answer.seat;
    struct inherited_state state;
    char pci[sizeof seat->pci] = "";
    int device = 0, has_mps = 0;
    load_driver(worker);
    bool has_context = TRY(cuInit, 0) && get_context(worker) && TRY(cuCtxGetDevice, &device) &&
                       TRY(cuDeviceGetPCIBusId, pci, sizeof pci, device);
    seat->is_placed = inherited_state_decode(arena, environment_get(STATE_VARIABLE), &state);
    seat->needs_gpu =
        !seat->is_placed || !text_same(state.written, "-1") || text_same(state.original, "-1");
    seat->is_masked = !state.view.selects;
    seat->index = state.view.gpu_count ? state.gpu.index : UNKNOWN;
    snprintf(seat->meant_pci, sizeof seat->meant_pci, "%s", state.gpu.pci ? state.gpu.pci : "");
    struct number_set cpus = affinity_get(arena);
    snprintf(seat->cpus, sizeof seat->cpus, "%s",
             cpus.count ? number_set_format(arena, &cpus) : "");
    if (!has_context)
        return;
    const char *address = gpu_pci_address(arena, pci);
    snprintf(seat->pci, sizeof seat->pci, "%s", address ? address : pci);
    snprintf(seat->identity, sizeof seat->identity, "%s",
             state.gpu.uuid && text_starts_alike(state.gpu.uuid, "MIG", 3) ? state.gpu.uuid
                                                                           : seat->pci);
    DRIVER_CALL(worker, cuDeviceGetAttribute, &has_mps, CU_ATTRIBUTE_MPS_ENABLED, device);
    seat->has_mps = has_mps;
    (void)(TRY(cuMemAlloc_v2, &worker->shared, BYTES) && TRY(cuMemAlloc_v2, &worker->own, BYTES) &&
           TRY(cuMemAllocHost_v2, &worker->pinned, BYTES) &&
           TRY(cuEventCreate, &worker->start, 0) && TRY(cuEventCreate, &worker->stop, 0));
}

static bool copy(struct worker *worker, enum direction direction, void *target, void *source)
{
    return direction == TO_GPU     ? TRY(cuMemcpyHtoDAsync_v2, target, source, BYTES, NULL)
           : direction == FROM_GPU ? TRY(cuMemcpyDtoHAsync_v2, target, source, BYTES, NULL)
                                   : TRY(cuMemcpyDtoDAsync_v2, target, source, BYTES, NULL);
}

/* The first copy only warms the path up. */
static bool time_copies(struct worker *worker, enum direction direction, void *target, void *source,
                        double *speed)
{
    int rounds = direction == ON_GPUS ? GPU_ROUNDS : HOST_ROUNDS;
    float ms = 0;
    bool works = copy(worker, direction, target, source) && TRY(cuEventRecord, worker->start, NULL);
    for (int round = 0; works && round < rounds; round++)
        works = copy(worker, direction, target, source);
    works = works && TRY(cuEventRecord, worker->stop, NULL) &&
            TRY(cuEventSynchronize, worker->stop) &&
            TRY(cuEventElapsedTime, &ms, worker->start, worker->stop);
    *speed = works && ms > 0 ? rounds * (BYTES / 1e6) / ms : 0;
    return works;
}

static uint64_t word_at(uint64_t seed, size_t position)
{
    return (seed + position) * 0x9e3779b97f4a7c15ULL;
}

static void compare(struct worker *worker, uint64_t seed)
{
    const uint64_t *words = worker->pinned;
    for (size_t i = 0; i < WORDS; i++)
        worker->answer.has_wrong_bytes |= words[i] != word_at(seed, i);
}

static void copy_with_host(struct worker *worker)
{
    struct answer *answer = &worker->answer;
    uint64_t *words = worker->pinned, seed = (uint64_t)getpid() << 32;
    for (size_t i = 0; i < WORDS; i++)
        words[i] = word_at(seed, i);
    if (!time_copies(worker, TO_GPU, worker->shared, words, &answer->speeds[0]))
        return;
    memset(words, 0, BYTES);
    if (!time_copies(worker, FROM_GPU, words, worker->shared, &answer->speeds[1]))
        return;
    compare(worker, seed);
    answer->shared.seed = seed;
    answer->sharing_error =
        DRIVER_CALL(worker, cuIpcGetMemHandle, &answer->shared.handle, worker->shared);
}

static void read_neighbour(struct worker *worker, const struct shared_buffer *source)
{
    void *theirs = NULL;
    if (!TRY(cuIpcOpenMemHandle_v2, &theirs, source->handle, CU_IPC_LAZY_PEER_ACCESS))
        return;
    if (time_copies(worker, ON_GPUS, worker->own, theirs, worker->answer.speeds) &&
        copy(worker, FROM_GPU, worker->pinned, worker->own) &&
        TRY(cuEventRecord, worker->stop, NULL) && TRY(cuEventSynchronize, worker->stop))
        compare(worker, source->seed);
    DRIVER_CALL(worker, cuIpcCloseMemHandle, theirs);
}

int worker_main(void)
{
    static struct worker worker;
    struct order order;
    take_seat(&worker);
    while (send(STDIN_FILENO, &worker.answer, sizeof worker.answer, MSG_NOSIGNAL) > 0 &&
           recv(STDIN_FILENO, &order, sizeof order, 0) == sizeof order) {
        worker.answer = (struct answer){0};
        if (order.verb == ORDER_HOST_COPIES)
            copy_with_host(&worker);
        else
            read_neighbour(&worker, &order.source);
    }
    return 0;
}
