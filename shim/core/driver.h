/* The CUDA driver, opened at run time. A missing function is an ordinary error. */
#ifndef GPUAFFINITY_DRIVER_H
#define GPUAFFINITY_DRIVER_H

#include "gpu.h"
#include "notes.h"
#include "vendor.h"

enum driver_state {
    DRIVER_ABSENT,
    DRIVER_STUB,
    DRIVER_IDLE,    /* CUDA_VISIBLE_DEVICES can still be changed */
    DRIVER_STARTED, /* by the program */
};

struct driver {
    enum driver_state state; /* when it was opened */
    DRIVER_FUNCTIONS(VENDOR_MEMBER)
};

#define DRIVER_CALL(driver, function, ...) \
    ((driver)->function ? (driver)->function(__VA_ARGS__) : CU_NOT_FOUND)

/* The same, but true on success, and with a warning on failure. */
#define DRIVER_TRY(notes, kind, driver, function, ...) \
    driver_check(notes, kind, #function, DRIVER_CALL(driver, function, __VA_ARGS__))

bool driver_check(struct notes *notes, enum note_kind kind, const char *function, int result);

/* Loads the driver without starting it. */
void driver_open(struct driver *driver, struct notes *notes);

/* Calls cuInit, and returns its result. Any failure but CU_NO_DEVICE is a warning. */
int driver_start(const struct driver *driver, struct notes *notes);

/* Whether this thread is inside driver_start. */
bool driver_is_being_started(void);

/* The UUID, PCI address, name and compute mode of a started driver's device. */
struct gpu driver_describe(const struct driver *driver, int ordinal, struct notes *notes);

/* Starts the driver and lists its devices, in its order. */
struct gpus driver_list(const struct driver *driver, struct notes *notes);

#endif
