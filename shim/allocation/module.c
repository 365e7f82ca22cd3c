/* libgpuaffinity-allocation.so, which `run` preloads under `gpu-memory = auto`. A program that is
 * linked to the driver looks no function up, and the library exports no allocation, so that other
 * runs have none wrapped. These reach the library's wrappers through its dlsym. */
#include "gpu/vendor_allocation.h"

#include <dlfcn.h>
#include <stdint.h>

/* None takes more than five integers or pointers, and both ABIs let it ignore the surplus. */
typedef int allocator(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static allocator *look_up(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver ? (allocator *)dlsym(driver, name) : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name */
#define FORWARD(name, ...)                                                    \
    __attribute__((visibility("default"))) allocator name;                    \
    int name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e) \
    {                                                                         \
        static allocator *_Atomic next;                                       \
        allocator *function = next;                                           \
        if (!function)                                                        \
            next = function = look_up(#name);                                 \
        return function ? function(a, b, c, d, e) : CU_NOT_INITIALIZED;       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
ALLOCATION_CALLS(FORWARD)
