/* The CUDA driver, opened at run time. A missing function is an ordinary error. */
#ifndef GPUAFFINITY_DRIVER_H
#define GPUAFFINITY_DRIVER_H

#include "gpu.h"
#include "util/diagnostics.h"
#include "vendor.h"

enum driver_state {
    DRIVER_ABSENT,
    DRIVER_STUB, /* the CUDA Toolkit's, which only exists to be linked against */
    DRIVER_PRESENT,
};

struct driver {
    enum driver_state state;
    DRIVER_FUNCTIONS(VENDOR_MEMBER)
    OPTIONAL_DRIVER_FUNCTIONS(VENDOR_MEMBER)
};

#define DRIVER_CALL(driver, function, ...) \
    ((driver)->function ? (driver)->function(__VA_ARGS__) : CU_NOT_FOUND)

/* The same, but true on success, and with a warning on failure. */
#define DRIVER_TRY(diagnostics, scope, driver, function, ...) \
    driver_check(diagnostics, scope, #function, DRIVER_CALL(driver, function, __VA_ARGS__))

bool driver_check(struct diagnostics *diagnostics, enum diagnostic_scope scope,
                  const char *function, int result);

/* Whether someone else has called cuInit, so that the visible GPUs are fixed. Loads nothing. */
bool driver_has_started(void);

/* Loads the driver without starting it. */
void driver_open(struct arena *arena, struct driver *driver, struct diagnostics *diagnostics);

/* Calls cuInit, and returns its result. Any failure but CU_NO_DEVICE is a warning. */
int driver_start(const struct driver *driver, struct diagnostics *diagnostics);

/* Whether driver_start has been called in this process. */
bool driver_was_started_by_us(void);

/* Whether this thread is inside driver_start. */
bool driver_is_being_started(void);

/* The UUID, PCI address, name and compute mode of a started driver's device. */
struct gpu driver_describe(struct arena *arena, const struct driver *driver, int ordinal,
                           struct diagnostics *diagnostics);

/* Starts the driver and lists its devices, in its order. */
struct gpu_list driver_list(struct arena *arena, const struct driver *driver,
                            struct diagnostics *diagnostics);

#endif
