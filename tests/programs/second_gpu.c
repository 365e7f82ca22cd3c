/* Stands between gpuaffinity and a real driver with one GPU, and adds a device 1 that is a second
 * context on it. It is built twice: to be preloaded after gpuaffinity, where it takes device 1 back
 * to 0 in the calls that the hooks pass on, and with -DFOR_OWN_CALLS as the driver that gpuaffinity
 * itself asks. Runtimes still count one device. */
#include "hooks/driver_calls.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <unhooked.h>

#define REAL(name, types, ...) \
    ((int(*) types)unhooked(dlopen("libcuda.so.1", RTLD_NOW), #name))(__VA_ARGS__)

int retain_second(void **context, int device);
extern void *second_context;

#ifdef FOR_OWN_CALLS
int cuDevicePrimaryCtxRetain(void **context, int device)
{
    return retain_second(context, device);
}

int cuCtxGetDevice(int *device)
{
    void *current = NULL;
    int result = REAL(cuCtxGetDevice, (int *), device);
    if (!result && !REAL(cuCtxGetCurrent, (void **), &current) && current == second_context)
        *device = 1;
    return result;
}

int cuDeviceGetName(char *name, int size, int device)
{
    return REAL(cuDeviceGetName, (char *, int, int), name, size, device == 1 ? 0 : device);
}
#else
void *second_context;

int retain_second(void **context, int device)
{
    if (device != 1)
        return REAL(cuDevicePrimaryCtxRetain, (void **, int), context, device);
    int result = 0;
    if (!second_context &&
        !(result = REAL(cuCtxCreate_v2, (void **, unsigned, int), context, 0, 0)))
        result = REAL(cuCtxPopCurrent_v2, (void **), &second_context);
    *context = second_context;
    return result;
}

/* The one call of the shared runtime that the hooks pass on with the rank's own number. */
int cudaGetDeviceProperties(void *properties, int device)
{
    int (*real)(void *, int) =
        unhooked(dlopen("libcudart.so.13", RTLD_NOW | RTLD_NOLOAD), "cudaGetDeviceProperties");
    return real(properties, device == 1 ? 0 : device);
}

typedef uintptr_t word;
typedef int any_call(word, word, word, word, word, word, word, word, word);

static void *in_front_of(void *real);

static int pass_on(const char *name, const char *letters, any_call *real, word *w)
{
    if (strcmp(name, "cuDevicePrimaryCtxRetain") == 0)
        return retain_second((void **)w[0], (int)w[1]);
    if (strstr(name, "PrimaryCtxRelease") && (int)w[0] == 1)
        return 0;
    for (int i = 0; letters[i]; i++)
        w[i] = letters[i] == 'd' && (int)w[i] == 1    ? 0
               : letters[i] == 'l' && w[i] >> 32 == 1 ? (uint32_t)w[i]
                                                      : w[i];
    int result = real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]);
    if (!result && strstr(name, "GetProcAddress"))
        *(void **)w[1] = in_front_of(*(void **)w[1]);
    return result;
}

#define DEFINE(name, handler, letters, since)                                                     \
    static any_call *real_##name;                                                                 \
    static int via_##name(word a, word b, word c, word d, word e, word f, word g, word h, word i) \
    {                                                                                             \
        return pass_on(#name, letters, real_##name, (word[]){a, b, c, d, e, f, g, h, i});         \
    }
DRIVER_CALLS(DEFINE)

static void *in_front_of(void *real)
{
    Dl_info symbol = {0};
    if (!real || !dladdr(real, &symbol) || !symbol.dli_sname ||
        !strstr(symbol.dli_fname, "libcuda.so"))
        return real;
#define MATCH(name, handler, letters, since)                      \
    if (strcmp(symbol.dli_sname, #name) == 0 &&                   \
        (strpbrk(letters, "dl") || strstr(#name, "ProcAddress"))) \
        return real_##name = (any_call *)real, (void *)via_##name;
    DRIVER_CALLS(MATCH)
    return real;
}

static void *look_up_in_driver(void *handle, const char *name)
{
    return in_front_of(unhooked(handle, name));
}

/* It leaves by a tail call, since RTLD_NEXT counts from the caller. */
void *dlsym(void *handle, const char *name)
{
    static void *(*real)(void *, const char *);
    if (!real)
        real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return (handle != RTLD_NEXT && strncmp(name, "cu", 2) == 0 ? look_up_in_driver : real)(handle,
                                                                                           name);
}
#endif
