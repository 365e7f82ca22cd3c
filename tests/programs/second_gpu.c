/* Stands between gpuaffinity and a real driver with one GPU, and adds a device 1 that is a second
 * context on it. It is preloaded after gpuaffinity, and is also the driver that gpuaffinity itself
 * asks. Device 1 has a UUID and a bus of its own. Runtimes still count one device. */
#include "gpu/vendor.h"
#include "hooks/fold.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unhooked.h>

#define REAL(name, types, ...) \
    ((int(*) types)unhooked(dlopen("libcuda.so.1", RTLD_NOW), #name))(__VA_ARGS__)

enum { PCI_BUS = 33 };

static void *_Atomic second_context;

static int retain_second(void **context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int result = 0;
    pthread_mutex_lock(&lock);
    if (!second_context &&
        !(result = REAL(cuCtxCreate_v2, (void **, unsigned, int), context, 0, 0)) &&
        !(result = REAL(cuCtxPopCurrent_v2, (void **), context)))
        second_context = *context;
    pthread_mutex_unlock(&lock);
    *context = second_context;
    return result;
}

/* All that a thread in the second context asks about is taken to lie there. */
static void answer(int *device)
{
    static int (*get_current)(void **);
    void *current = NULL;
    if (!get_current)
        get_current = unhooked(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent");
    if (!get_current(&current) && current && current == second_context && !*device)
        *device = 1;
}

static void answer_all(const char *name, const struct call *call, bool is_for_1)
{
    const struct hook *hook = call->hook;
    const word *w = call->arguments;
    for (int i = 0; hook->letters[i]; i++)
        if (hook->letters[i] == 'r')
            answer((int *)w[i]);
        else if (hook->letters[i] == 'm')
            answer(&((struct cu_allocation_properties *)w[i])->location.id);
    if (hook->handler == HANDLER_pointer && (int)w[1] == CU_POINTER_DEVICE)
        answer((int *)w[0]);
    for (unsigned i = 0; hook->handler == HANDLER_pointers && i < (unsigned)w[0]; i++)
        if (((int *)w[1])[i] == CU_POINTER_DEVICE)
            answer(((int **)w[2])[i]);
    if (is_for_1 && strstr(name, "GetUuid"))
        ((struct cu_uuid *)w[0])->bytes[0] ^= 1;
    if (is_for_1 && is_named(name, "cuDeviceGetAttribute") && (int)w[1] == PCI_BUS)
        *(int *)w[0] ^= 1;
    if (is_for_1 && strstr(name, "CtxGetState"))
        *(int *)w[2] = second_context != NULL;
}

/* Waiting for memory is the library's job. */
int allocation_retry(const struct call *call)
{
    (void)call;
    return CU_OUT_OF_MEMORY;
}

static void *in_front_of(void *real);

static int pass_on(const char *name, const struct call *call)
{
    static _Thread_local unsigned
        earlier; /* the handlers of the calls through looked-up functions */
    const struct hook *hook = call->hook;
    const char *device = hook->handler == HANDLER_device_get ? NULL : strchr(hook->letters, 'd');
    word *w = call->arguments;
    bool is_for_1 = device && (int)w[device - hook->letters] == 1;
    /* A runtime that sets itself up in a context looks its device up among those that it counts. */
    bool is_setting_up = call->kind != CALLER_DIRECT &&
                         (earlier & 0xffff) == (HANDLER_retain << 8 | HANDLER_get_current);
    if (call->kind != CALLER_DIRECT)
        earlier = earlier << 8 | hook->handler;

    if (is_for_1 && hook->handler == HANDLER_retain)
        return retain_second((void **)w[0]);
    if (is_for_1 && strstr(name, "PrimaryCtx") && !strstr(name, "GetState"))
        return CU_OK;
    int result = fold_call(&(struct device_view){.gpu_count = 1, .fold_below = 2}, NULL, call);
    if (!result && hook->handler == HANDLER_look_up)
        *(void **)w[1] = in_front_of(*(void **)w[1]);
    if (!result && hook->handler == HANDLER_count && call->kind == CALLER_DIRECT)
        *(int *)w[0] = 2;
    if (!result && !is_setting_up)
        answer_all(name, call, is_for_1);
    return result;
}

/* Each call is exported, for gpuaffinity and for what is linked to the driver, and has a second
 * form for what is looked up. */
#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i
#define PASS_ON(name, kind)                                       \
    pass_on(#name, &(struct call){&row_##name, real_##name, NULL, \
                                  (word[]){a, b, c, d, e, f, g, h, i}, kind})
#define DEFINE(name, handler, letters, since)                                \
    static const struct hook row_##name = {0, letters, HANDLER_##handler};   \
    static void *real_##name;                                                \
    static int via_##name(PARAMETERS)                                        \
    {                                                                        \
        return PASS_ON(name, CALLER_LOOKED_UP);                              \
    }                                                                        \
    int name(PARAMETERS)                                                     \
    {                                                                        \
        if (!real_##name)                                                    \
            real_##name = unhooked(dlopen("libcuda.so.1", RTLD_NOW), #name); \
        return real_##name ? PASS_ON(name, CALLER_DIRECT) : CU_NOT_FOUND;    \
    }
DRIVER_CALLS(DEFINE)

/* cuCtxSetCurrent is left as it is, so that its cost can be measured. */
static void *in_front_of(void *real)
{
    Dl_info symbol = {0};
    if (!real || !dladdr(real, &symbol) || !symbol.dli_sname ||
        !strstr(symbol.dli_fname, "libcuda.so") || is_named(symbol.dli_sname, "cuCtxSetCurrent"))
        return real;
#define MATCH(name, handler, letters, since)  \
    if (strcmp(symbol.dli_sname, #name) == 0) \
        return real_##name = real, (void *)via_##name;
    DRIVER_CALLS(MATCH)
    return real;
}

int cuDeviceGetName(char *name, int size, int device)
{
    return REAL(cuDeviceGetName, (char *, int, int), name, size, device == 1 ? 0 : device);
}

/* The one call of the shared runtime that the hooks pass on with the rank's own number. */
int cudaGetDeviceProperties(void *properties, int device)
{
    int (*real)(void *, int) =
        unhooked(dlopen("libcudart.so.13", RTLD_NOW | RTLD_NOLOAD), "cudaGetDeviceProperties");
    return real(properties, device == 1 ? 0 : device);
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
