/* Linked just ahead of the MPI library, this notes whether a context is current when MPI really
 * starts: in the simulated node's record, or else on standard output. It asks the
 * driver directly. With SIM_MPI it first calls the driver as a CUDA-aware MPI does: "asks" counts
 * the devices and looks for a context, "starts" calls cuInit after that, and "visits" then
 * enters each device's context, device 0's last. The path of a shared runtime means that MPI sets
 * the current device through that, as MPICH does. */
#include "include/unhooked.h"
#include "machine.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void witness(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), *context = NULL;
    if (getenv("SIM_RECORD")) {
        const char *(*current_gpu)(void) = driver ? unhooked(driver, "simCurrentGpu") : NULL;
        sim_record("mpi", current_gpu ? current_gpu() : NULL);
        return;
    }
    if (driver)
        ((int (*)(void **))unhooked(driver, "cuCtxGetCurrent"))(&context);
    printf("MPI starts %s a CUDA context\n", context ? "with" : "without");
    fflush(stdout);
}

static void *driver_function(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

static void visit_each_device(void)
{
    int device = 0;
    void *context = NULL;
    ((int (*)(int *))driver_function("cuDeviceGetCount"))(&device);
    while (device-- > 0) {
        ((int (*)(void **, int))driver_function("cuDevicePrimaryCtxRetain"))(&context, device);
        ((int (*)(void *))driver_function("cuCtxSetCurrent"))(context);
    }
}

static void set_current_device(void *runtime)
{
    int device = 0;
    ((int (*)(int *))dlsym(runtime, "cudaGetDevice"))(&device);
    ((int (*)(int))dlsym(runtime, "cudaSetDevice"))(device);
}

static int start_mpi(const char *name, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    const char *kind = getenv("SIM_MPI");
    if (kind) {
        ((int (*)(int *))driver_function("cuDeviceGetCount"))(&(int){0});
        ((int (*)(void **))driver_function("cuCtxGetCurrent"))(&(void *){NULL});
    }
    witness();
    if (kind && strcmp(kind, "asks") != 0)
        ((int (*)(unsigned))driver_function("cuInit"))(0);
    if (kind && strcmp(kind, "visits") == 0)
        visit_each_device();
    if (kind && *kind == '/')
        set_current_device(dlopen(kind, RTLD_NOW));
    void *real = unhooked(RTLD_NEXT, name);
    if (!real) { /* Python keeps its MPI out of the global scope */
        void *mpi = dlopen("libmpi.so.40", RTLD_NOW | RTLD_NOLOAD);
        real = unhooked(mpi ? mpi : dlopen("libmpi.so.12", RTLD_NOW | RTLD_NOLOAD), name);
    }
    return ((int (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t))real)(a, b, c, d);
}

#define WITNESS(name)                                             \
    int name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d); \
    int name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)  \
    {                                                             \
        return start_mpi(#name, a, b, c, d);                      \
    }

WITNESS(MPI_Init)
WITNESS(MPI_Init_thread)
WITNESS(MPI_Session_init)
WITNESS(PMPI_Init)
WITNESS(PMPI_Init_thread)
WITNESS(PMPI_Session_init)
