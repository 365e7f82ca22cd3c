/* Every hooked function, for C and for stubs.S. The includer defines
 * HOOK(name, handler, letters, runtime, since), whose arguments are the members of struct hook. */
#ifndef GPUAFFINITY_HOOK_ROWS_H
#define GPUAFFINITY_HOOK_ROWS_H

#include "driver_calls.h"
#include "runtime_calls.h"

/* clang-format off */
#define HANDLERS(X) \
    X(mpi_start) X(look_up) X(export_table) X(init) X(count) X(device_get) X(retain) X(create) \
    X(set) X(push) X(pop) X(get_current) X(get_device) X(reset) X(pointer) X(pointers) \
    X(enable_peer) X(disable_peer) X(identity) X(pair) X(device) X(locate) X(runtime) \
    X(properties)

/* Fortran bindings call the PMPI_ names. */
#define MPI_ROW(name) HOOK(name, mpi_start, "", 0, 0) HOOK(P##name, mpi_start, "", 0, 0)
#define DRIVER_ROW(name, handler, letters, since) HOOK(name, handler, letters, 0, since)

#define ONLY_12(name, handler, letters) HOOK(name, handler, letters, 12, 0)
#define ONLY_13(name, handler, letters) HOOK(name, handler, letters, 13, 0)
#define UP_TO_12(name, handler, letters) HOOK(name, handler, letters, 11, 0) ONLY_12(name, handler, letters)
#define FROM_12(name, handler, letters) ONLY_12(name, handler, letters) ONLY_13(name, handler, letters)
#define ALL(name, handler, letters) UP_TO_12(name, handler, letters) ONLY_13(name, handler, letters)
#define RUNTIME_ROW(name, runtimes, letters) runtimes(name, runtime, letters)
#define PROPERTIES_ROW(name, runtimes, letters) runtimes(name, properties, letters)

#define HOOKS \
    MPI_ROW(MPI_Init) MPI_ROW(MPI_Init_thread) MPI_ROW(MPI_Session_init) \
    DRIVER_CALLS(DRIVER_ROW) RUNTIME_CALLS(RUNTIME_ROW) PROPERTY_CALLS(PROPERTIES_ROW)
/* clang-format on */

#define THUNK_COUNT 448
#define THUNK_SIZE 16

#endif
