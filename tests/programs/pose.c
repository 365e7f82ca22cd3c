/* Preloaded, this shows gpuaffinity the simulated node's four GPUs, and has the real driver take
 * its first GPU for whichever one the mask names. Everything else sees the machine as it is. */
#include <dlfcn.h>
#include <string.h>
#include <unhooked.h>
#include <unistd.h>

#ifndef STAND_IN_NVML
#define STAND_IN_NVML "libnvidia-ml.so.1"
#endif

__attribute__((noinline)) static int lies_in(const void *address, const char *file)
{
    Dl_info object;
    return dladdr(address, &object) && strstr(object.dli_fname, file);
}

char *getenv(const char *name)
{
    size_t length = strlen(name);
    char **entry = environ;
    while (entry && *entry && (strncmp(*entry, name, length) != 0 || (*entry)[length] != '='))
        entry++;
    char *value = entry && *entry ? *entry + length + 1 : NULL;
    return value && *value >= '0' && *value <= '3' && !value[1] &&
                   strcmp(name, "CUDA_VISIBLE_DEVICES") == 0 &&
                   lies_in(__builtin_return_address(0), "libcuda.so")
               ? "0"
               : value;
}

/* It leaves by a tail call, since the loader searches the caller's run path. */
void *dlopen(const char *file, int mode)
{
    static void *(*real)(const char *, int);
    if (!real)
        real = unhooked(RTLD_NEXT, "dlopen");
    if (file && strcmp(file, "libnvidia-ml.so.1") == 0 &&
        lies_in(__builtin_return_address(0), "libgpuaffinity"))
        file = STAND_IN_NVML;
#ifdef STAND_IN_DRIVER
    if (file && strcmp(file, "libcuda.so.1") == 0 &&
        lies_in(__builtin_return_address(0), "libgpuaffinity"))
        file = STAND_IN_DRIVER;
#endif
    return real(file, mode);
}
