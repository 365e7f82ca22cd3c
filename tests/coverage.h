/* Included first under `make coverage`, so that a process which ends through _exit keeps its
 * counts. */
#ifndef __ASSEMBLER__
#include <unistd.h>

void __gcov_dump(void);                                /* NOLINT */
#define _exit(status) (__gcov_dump(), (_exit)(status)) /* NOLINT */
#endif
