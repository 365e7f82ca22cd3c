/* The steps of probe.c that call CUDA. */
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unhooked.h>

/* MPICH makes stdout unbuffered, and a launcher splices the lines that ranks write in pieces. */
static FILE *out;
static _Thread_local int saved_device;
static int checks; /* whether a refusal ends the program */

static void expect(const char *call, int result)
{
    if (result != 0)
        fprintf(out, "refused %s %d\n", call, result);
    if (result != 0 && checks)
        exit(3);
}

static int number(const char *text)
{
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static int device_count(void)
{
    int count = 0;
    expect("cudaGetDeviceCount", cudaGetDeviceCount(&count));
    return count;
}

static int local_rank(void)
{
    const char *local = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    local = local ? local : getenv("MPI_LOCALRANKID");
    return number(local ? local : getenv("SLURM_LOCALID"));
}

static int local_size(void)
{
    const char *size = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    return number(size ? size : getenv("MPI_LOCALNRANKS"));
}

static int device_named(const char *name)
{
    int rank = local_rank(), device = 0;
    if (strcmp(name, "reversed") == 0)
        return device_count() - 1 - rank % (device_count() + !device_count());
    if (strcmp(name, "local-1") == 0)
        return rank - 1;
    if (strcmp(name, "blocks") == 0)
        return rank * device_count() / local_size();
    if (strcmp(name, "next") == 0)
        return (rank + 1) % local_size();
    if (strcmp(name, "local") == 0)
        return rank;
    if (strcmp(name, "local%count") == 0) {
        int count = device_count();
        return count ? rank % count : 0;
    }
    if (strcmp(name, "saved") == 0)
        return saved_device;
    if (strcmp(name, "current") != 0) { /* a number, or one for each rank */
        for (; rank > 0 && strchr(name, ','); rank--)
            name = strchr(name, ',') + 1;
        return number(name);
    }
    expect("cudaGetDevice", cudaGetDevice(&device));
    return device;
}

static int cuda_step(const char *step, const char *value)
{
    static char properties[4096];
    static void *taken;
    void *memory = NULL;
    if (strcmp(step, "work") == 0) {
        expect("cudaMalloc", cudaMalloc(&memory, 64));
        if (memory)
            cudaFree(memory);
    } else if (strcmp(step, "take") == 0) { /* so many GiB, until `give` */
        expect("cudaMalloc", cudaMalloc(&taken, (size_t)number(value) << 30));
    } else if (strcmp(step, "give") == 0) {
        cudaFree(taken);
    } else if (strcmp(step, "set") == 0) {
        expect("cudaSetDevice", cudaSetDevice(device_named(value)));
    } else if (strcmp(step, "ask") == 0) {
        expect("cudaGetDeviceProperties", cudaGetDeviceProperties(properties, device_named(value)));
        expect("cudaDeviceGetAttribute", cudaDeviceGetAttribute(&(int){0}, 1, device_named(value)));
    } else if (strcmp(step, "pci") == 0) {
        expect("cudaDeviceGetPCIBusId", cudaDeviceGetPCIBusId(properties, 32, device_named(value)));
    } else if (strcmp(step, "look_up_set") == 0) { /* as through ctypes */
        void *runtime = dlopen("libcudart.so.13", RTLD_NOW);
        expect(step, ((int (*)(int))dlsym(runtime, "cudaSetDevice"))(device_named(value)));
    } else if (strcmp(step, "everywhere") == 0) {
        for (int device = 0, count = device_count(); device < count; device++)
            expect(step, cudaSetDevice(device) || cudaMalloc(&memory, 64));
    } else if (strcmp(step, "share") == 0) { /* the ranks deal all devices out among themselves */
        for (int device = local_rank(); device < device_count(); device += local_size())
            expect(step, cudaSetDevice(device) || cudaMalloc(&memory, 64));
    } else if (strcmp(step, "visit") == 0) { /* as GROMACS checks each device */
        for (int device = 0, count = device_count(); device < count; device++)
            expect(step, cudaSetDevice(device) || cudaDeviceReset());
    } else if (strcmp(step, "open") == 0) { /* the same with no reset, which leaves contexts */
        for (int device = 0, count = device_count(); device < count; device++)
            expect(step, cudaSetDevice(device) || cudaFree(NULL));
    } else if (strcmp(step, "second") == 0 || strcmp(step, "library") == 0) {
        /* A step in another library, which PROBE_SECOND or PROBE_LIBRARY names. */
        void *library = dlopen(getenv(*step == 's' ? "PROBE_SECOND" : "PROBE_LIBRARY"), RTLD_NOW);
        ((void (*)(const char *))dlsym(library, "take_step"))(value);
    } else if (strcmp(step, "peer") == 0) {
        int can = 0;
        expect(step, cudaDeviceCanAccessPeer(&can, local_rank(), local_rank() ^ 1) || !can);
    } else if (strcmp(step, "insist") == 0) {
        expect("count", device_count() != number(value));
    } else if (strcmp(step, "count") == 0) {
        fprintf(out, "count %d\n", device_count());
    } else if (strcmp(step, "reset") == 0) {
        expect("cudaDeviceReset", cudaDeviceReset());
    } else {
        return 0;
    }
    return 1;
}

/* Calls that name a device, or tell of one. */
static int device_step(const char *step, const char *value)
{
    static struct cudaDeviceProp properties;
    struct cudaPointerAttributes attributes = {0};
    void *memory = NULL;
    int version = 0;
    if (strcmp(step, "device") == 0) {
        fprintf(out, "device %d\n", device_named("current"));
    } else if (strcmp(step, "save") == 0) { /* as a guard does, which ends with set=saved */
        saved_device = device_named("current");
    } else if (strcmp(step, "bus") == 0) {
        expect(step, cudaDeviceGetAttribute(&version, CU_ATTRIBUTE_PCI_BUS, device_named(value)));
        fprintf(out, "bus %02x\n", version);
    } else if (strcmp(step, "same") == 0) { /* as GAMER checks its pick */
        expect(step, device_named("current") != device_named(value));
    } else if (strcmp(step, "address") == 0) {
        expect(step, cudaDeviceGetPCIBusId(properties.name, 32, device_named(value)));
        fprintf(out, "address %s\n", properties.name);
    } else if (strcmp(step, "uuid") == 0) {
        expect(step, cudaGetDeviceProperties(&properties, device_named(value)));
        fprintf(out, "uuid %02x\n", properties.uuid[0]);
    } else if (strcmp(step, "pointer") == 0) {
        expect(step, cudaMalloc(&memory, 64) || cudaPointerGetAttributes(&attributes, memory));
        fprintf(out, "pointer %d\n", attributes.device);
    } else if (strcmp(step, "flags") == 0) {
        expect(step, cudaSetDeviceFlags(0));
    } else if (strcmp(step, "pool") == 0) {
        expect(step, cudaDeviceGetDefaultMemPool(&memory, device_named(value)));
    } else if (strcmp(step, "prefetch") == 0) {
        size_t device = device_named(value);
        cudaRuntimeGetVersion(&version);
        expect(step, cudaMemPrefetchAsync(&version, 4, version < 13000 ? device : device << 32 | 1,
                                          0, NULL));
    } else if (strcmp(step, "copy") == 0) {
        expect(step, cudaMalloc(&memory, 64) ||
                         cudaMemcpyPeer(memory, device_named(value), (char *)memory + 32,
                                        device_named("current"), 32));
    } else if (strcmp(step, "enable") == 0) {
        expect(step, cudaDeviceEnablePeerAccess(device_named(value), 0));
    } else if (strcmp(step, "disable") == 0) {
        expect(step, cudaDeviceDisablePeerAccess(device_named(value)));
    } else if (strcmp(step, "can") == 0) {
        expect(step,
               cudaDeviceCanAccessPeer(&version, device_named("current"), device_named(value)));
        fprintf(out, "can %d\n", version);
    } else {
        return 0;
    }
    return 1;
}
