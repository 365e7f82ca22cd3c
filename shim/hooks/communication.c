#include "communication.h"

#include "fork_gate.h"
#include "rank/rank.h"
#include "util/text.h"

#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>

#define LIBRARIES                                                                        \
    MPI_LIBRARIES " libopen-pal* mca_*.so libmca_common_* libyaksa* libpami* libhcoll* " \
                  "libuc[cmpst].so* libuc[cmpst]-* libuc[cmpst]_* "                      \
                  "libfabric* lib*-fi.so libpsm2* libnccl* libnvshmem* nvshmem_*.so*"

bool communication_is_library(const char *path)
{
    return text_matches_any(LIBRARIES, text_file_name(path));
}

enum { NOT_HERE, IN_OTHER_CODE, IN_LIBRARY };

static int look_in(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD &&
            (uintptr_t)address - (object->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return communication_is_library(object->dlpi_name) ? IN_LIBRARY : IN_OTHER_CODE;
    return NOT_HERE;
}

/* Each holds a call site's address, doubled, plus the answer. Whole libraries are not remembered,
 * since MPI closes some, and others are then loaded where those were. */
enum { CALL_SITES = 256, MOST_PROBES = 8 };
static _Atomic uintptr_t answers[CALL_SITES + MOST_PROBES];

/* Out of line, so that the usual way through its caller saves no registers. */
__attribute__((noinline)) static bool find_out(const void *address, _Atomic uintptr_t *slot)
{
    int saved_errno = errno;
    fork_gate_enter();
    bool is_library = dl_iterate_phdr(look_in, (void *)address) == IN_LIBRARY;
    fork_gate_leave();
    *slot = (uintptr_t)address * 2 + is_library;
    errno = saved_errno;
    return is_library;
}

bool communication_is_caller(const void *address)
{
    _Atomic uintptr_t *first = &answers[(uintptr_t)address % CALL_SITES], *slot = first;
    for (uintptr_t known; slot < first + MOST_PROBES && (known = *slot); slot++)
        if (known / 2 == (uintptr_t)address)
            return known % 2;
    return find_out(address, slot < first + MOST_PROBES ? slot : first);
}
