/* How the driver, NVML and the runtime behave, as far as gpuaffinity relies on it. This must pass
 * unchanged on a real node and on the simulated one. Each case runs in a fresh child. */
#include <ctype.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition)                                           \
    do {                                                             \
        if (!(condition)) {                                          \
            printf("line %d: not true: %s\n", __LINE__, #condition); \
            exit(1);                                                 \
        }                                                            \
    } while (0)

static char uuid[NV_TEXT_SIZE], name[NV_TEXT_SIZE];
static struct nv_pci pci;
static unsigned gpu_count;
static int passed, failed;

static int in_child(void (*test)(void))
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        test();
        _exit(0);
    }
    return waitpid(child, &status, 0) == child && status == 0;
}

static void run(const char *title, void (*test)(void))
{
    int good = in_child(test);
    *(good ? &passed : &failed) += 1;
    printf("%s %s\n", good ? "ok  " : "FAIL", title);
}

static int expected_result;

static void list_gives_one_device_or_an_error(void)
{
    int count = 0;
    REQUIRE(cuInit(0) == expected_result);
    REQUIRE(expected_result || (cuDeviceGetCount(&count) == CU_OK && count == 1));
}

/* In the pattern, U stands for the first GPU's UUID and # for a number past the last GPU. */
static void run_list(const char *pattern, const char *own_uuid, int result)
{
    char list[256] = "";
    for (size_t length = 0; *pattern; pattern++, length = strlen(list)) {
        if (*pattern == '#')
            snprintf(list + length, sizeof list - length, "%u", gpu_count);
        else
            snprintf(list + length, sizeof list - length, "%s",
                     *pattern == 'U' ? own_uuid : (char[]){*pattern, '\0'});
    }
    expected_result = result;
    setenv("CUDA_VISIBLE_DEVICES", list, 1);
    run(list, list_gives_one_device_or_an_error);
    unsetenv("CUDA_VISIBLE_DEVICES");
}

static void list_is_read_in_cuinit_and_again_after_failure(void)
{
    int count = 0, version = 0;
    REQUIRE(cuDriverGetVersion(&version) == CU_OK &&
            cuDeviceGetCount(&count) == CU_NOT_INITIALIZED);
    REQUIRE(cuCtxGetCurrent(&(void *){NULL}) == CU_NOT_INITIALIZED);
    setenv("CUDA_VISIBLE_DEVICES", "-1", 1);
    REQUIRE(cuInit(0) == CU_NO_DEVICE && cuDeviceGetCount(&count) == CU_NOT_INITIALIZED);
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    REQUIRE(cuInit(0) == CU_OK);
    setenv("CUDA_VISIBLE_DEVICES", "-1", 1);
    REQUIRE(cuInit(0) == CU_OK && cuDeviceGetCount(&count) == CU_OK && count == 1);
}

static void driver_and_nvml_describe_a_gpu_alike(void)
{
    struct cu_uuid bytes;
    char text[NV_TEXT_SIZE];
    int device = -1;
    REQUIRE(cuInit(0) == CU_OK && cuDeviceGet(&device, 0) == CU_OK && device == 0);
    REQUIRE(cuDeviceGetName(text, sizeof text, 0) == CU_OK && strcmp(text, name) == 0);
    REQUIRE(cuDeviceGetPCIBusId(text, sizeof text, 0) == CU_OK &&
            strcmp(text, pci.bus_id + 4) == 0);
    REQUIRE(cuDeviceGetUuid(&bytes, 0) == CU_OK);
    snprintf(text, sizeof text, "GPU-%02x%02x", bytes.bytes[0], bytes.bytes[1]);
    REQUIRE(strncmp(text, uuid, strlen(text)) == 0);
}

static void cuinit_gives_error_3(void)
{
    REQUIRE(cuInit(0) == CU_NOT_INITIALIZED);
}

static void forked_child_of_a_started_driver_has_no_cuda(void)
{
    REQUIRE(cuInit(0) == CU_OK && in_child(cuinit_gives_error_3));
}

static void *current_context(void *unused)
{
    (void)unused;
    void *context = NULL;
    REQUIRE(cuCtxGetCurrent(&context) == CU_OK);
    return context;
}

static int is_active(void)
{
    int active = -1;
    REQUIRE(cuDevicePrimaryCtxGetState(0, &(unsigned){0}, &active) == CU_OK);
    return active;
}

static void context_is_current_only_where_it_is_set(void)
{
    void *context = NULL, *seen = NULL;
    int device = -1;
    pthread_t thread;
    REQUIRE(cuInit(0) == CU_OK && !is_active());
    REQUIRE(cuDevicePrimaryCtxRetain(&context, 0) == CU_OK && is_active() &&
            !current_context(NULL));
    REQUIRE(cuCtxGetDevice(&device) == CU_INVALID_CONTEXT);
    REQUIRE(cuCtxSetCurrent(context) == CU_OK && cuCtxGetDevice(&device) == CU_OK && device == 0);
    REQUIRE(!pthread_create(&thread, NULL, current_context, NULL) && !pthread_join(thread, &seen) &&
            !seen);
}

static void nvml_sees_a_context(void)
{
    void *gpu = NULL;
    REQUIRE(cuInit(0) == CU_OK && cuDevicePrimaryCtxRetain(&(void *){NULL}, 0) == CU_OK);
    REQUIRE(nvmlInit_v2() == NV_OK && nvmlDeviceGetHandleByIndex_v2(0, &gpu) == NV_OK);
    REQUIRE(nvmlDeviceGetComputeRunningProcesses(gpu, &(unsigned){0}, NULL) ==
            NV_INSUFFICIENT_SIZE);
}

static void asking_the_runtime_makes_no_context(void)
{
    int count = 0, device = -1;
    REQUIRE(cudaGetDeviceCount(&count) == cudaSuccess && count == (int)gpu_count);
    REQUIRE(cudaSetDevice(count) == 101 && cudaGetDevice(&device) == cudaSuccess && device == 0);
    REQUIRE(!is_active() && !current_context(NULL));
}

static void runtime_adopts_the_primary_context_and_survives_a_reset(void)
{
    void *context = NULL, *memory = NULL;
    unsigned version = 0;
    REQUIRE(cuInit(0) == CU_OK && cuDevicePrimaryCtxRetain(&context, 0) == CU_OK);
    REQUIRE(cuCtxSetCurrent(context) == CU_OK && cuCtxGetApiVersion(context, &version) == CU_OK);
    REQUIRE(cudaMalloc(&memory, 64) == cudaSuccess && current_context(NULL) == context);
    REQUIRE(cudaDeviceReset() == cudaSuccess && !is_active() && current_context(NULL) == context);
    REQUIRE(cuCtxGetApiVersion(context, &version) == CU_INVALID_CONTEXT);
    REQUIRE(cudaMalloc(&memory, 64) == cudaSuccess && is_active());
}

static void set_device_makes_the_context_from_version_12_on(void)
{
    int version = 0;
    REQUIRE(cudaRuntimeGetVersion(&version) == cudaSuccess && cudaSetDevice(0) == cudaSuccess);
    REQUIRE(current_context(NULL) && is_active() == (version >= 12000));
}

static void a_primary_context_lives_until_its_last_release_and_its_handle_longer(void)
{
    void *context = NULL, *again = NULL;
    int device = -1;
    REQUIRE(cuInit(0) == CU_OK && cuDevicePrimaryCtxRetain(&context, 0) == CU_OK);
    REQUIRE(cuDevicePrimaryCtxRetain(&again, 0) == CU_OK && again == context);
    REQUIRE(cuDevicePrimaryCtxRelease_v2(0) == CU_OK && is_active());
    REQUIRE(cuDevicePrimaryCtxRelease_v2(0) == CU_OK && !is_active());
    REQUIRE(cuCtxPushCurrent_v2(context) == CU_OK && cuCtxGetDevice(&device) == CU_OK && !device);
    REQUIRE(cuCtxPopCurrent_v2(&again) == CU_OK && !current_context(NULL) && !is_active());
    REQUIRE(cuDevicePrimaryCtxRetain(&again, 0) == CU_OK && again == context);
}

static void the_runtime_retains_a_context_that_it_finds_current(void)
{
    void *context = NULL;
    REQUIRE(cuInit(0) == CU_OK && cuDevicePrimaryCtxRetain(&context, 0) == CU_OK);
    REQUIRE(cuCtxSetCurrent(context) == CU_OK && cudaMalloc(&context, 64) == cudaSuccess);
    REQUIRE(cuDevicePrimaryCtxRelease_v2(0) == CU_OK && is_active());
}

static void calls_that_name_a_device_work_on_device_0(void)
{
    void *source = NULL, *target = NULL;
    struct cudaPointerAttributes attributes = {.device = -1};
    int can = -1;
    REQUIRE(cudaSetDeviceFlags(0) == cudaSuccess && is_active());
    REQUIRE(!cudaMalloc(&source, 64) && !cudaMalloc(&target, 64));
    REQUIRE(cudaMemcpyPeer(target, 0, source, 0, 64) == cudaSuccess);
    REQUIRE(cudaPointerGetAttributes(&attributes, target) == cudaSuccess && attributes.device == 0);
    REQUIRE(cudaDeviceGetDefaultMemPool(&target, 0) == cudaSuccess);
    REQUIRE(cudaDeviceCanAccessPeer(&can, 0, 0) == cudaSuccess && !can);
    REQUIRE(cudaDeviceEnablePeerAccess(0, 0) == 217);
}

#define RUN(test) run(#test, test)

int main(void)
{
    void *gpu = NULL;
    setvbuf(stdout, NULL, _IONBF, 0);
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    /* Every case below also shows that CUDA works in a child forked after NVML was used. */
    REQUIRE(nvmlInit_v2() == NV_OK && nvmlDeviceGetCount_v2(&gpu_count) == NV_OK);
    REQUIRE(nvmlDeviceGetHandleByIndex_v2(0, &gpu) == NV_OK &&
            nvmlDeviceGetPciInfo_v3(gpu, &pci) == NV_OK);
    REQUIRE(!nvmlDeviceGetUUID(gpu, uuid, sizeof uuid) &&
            !nvmlDeviceGetName(gpu, name, sizeof name));
    REQUIRE(nvmlShutdown() == NV_OK);

    char upper[NV_TEXT_SIZE], prefix[NV_TEXT_SIZE];
    for (size_t i = 0; i < sizeof upper; i++)
        upper[i] = (char)toupper((unsigned char)uuid[i]);
    snprintf(prefix, sizeof prefix, "%.12s", uuid);
    for (const char **list =
             (const char *[]){"0", "00", " 0", "0 ", "0,", "0abc", "U", "0,#", "0,-1", "0,U", NULL};
         *list; list++)
        run_list(*list, uuid, CU_OK);
    for (const char **list = (const char *[]){"", "#,0", "-1", "all", "NoDevFiles", NULL}; *list;
         list++)
        run_list(*list, uuid, CU_NO_DEVICE);
    run_list("U", upper, CU_OK);
    run_list("U", prefix, CU_OK);
    run_list("0,0", uuid, 101);
    run_list("U,U", uuid, 101);

    RUN(list_is_read_in_cuinit_and_again_after_failure);
    RUN(driver_and_nvml_describe_a_gpu_alike);
    RUN(forked_child_of_a_started_driver_has_no_cuda);
    RUN(context_is_current_only_where_it_is_set);
    RUN(nvml_sees_a_context);
    RUN(asking_the_runtime_makes_no_context);
    RUN(runtime_adopts_the_primary_context_and_survives_a_reset);
    RUN(set_device_makes_the_context_from_version_12_on);
    RUN(a_primary_context_lives_until_its_last_release_and_its_handle_longer);
    RUN(the_runtime_retains_a_context_that_it_finds_current);
    RUN(calls_that_name_a_device_work_on_device_0);
    printf("conformance: %d passed, %d failed\n", passed, failed);
    return failed != 0;
}
