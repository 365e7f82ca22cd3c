/* Finds a function's row, and keeps the real function behind each stub and thunk. */
#ifndef GPUAFFINITY_HOOK_TABLE_H
#define GPUAFFINITY_HOOK_TABLE_H

#include "hook.h"

#include <stdatomic.h>

const char *hook_name(const struct hook *hook);

/* The row for a name, or NULL. `runtime` is a major version, or 0 for any. Calls nothing in libc.
 */
const struct hook *hook_named(const char *name, int runtime);

/* The row of the form that cuGetProcAddress gives for this name and version, or NULL. */
const struct hook *hook_for_version(const char *name, int version);

/* The symbol version of a shared runtime's functions, or NULL for 0. */
const char *hook_symbol_version(int runtime);

/* A function that leads to the row's handler, or `real` itself if it is NULL, one of ours, or an
 * allocation that is not to be wrapped. A process can hold several real functions of one name, as
 * with a libcuda.so.1 that forwards to another, so each gets a thunk of its own. */
void *hook_thunk(const struct hook *hook, void *real, enum caller_kind kind);

/* Fills in the row and the real function of the stub or thunk with this number. The function is
 * NULL if there is nothing to wrap, as behind a weak reference. */
void hook_resolve(int number, struct call *call);

/* A runtime from before CUDA 11.3 is loaded, which gets every function through dlsym. */
extern atomic_bool hook_table_has_old_runtime;

#endif
