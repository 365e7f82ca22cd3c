#include "cuda_trace.h"

#include "communication.h"
#include "fork_gate.h"
#include "next.h"

#include <errno.h>
#include <link.h>

/* A static runtime has the driver's name among its constants. Whatever is linked to the driver or
 * to a shared runtime has it among the libraries that it needs. */
static const char trace[] = "libcuda";

struct search {
    int libraries_left;
    size_t bytes_left;
    bool is_found;
};

/* Not memmem: sanitizers watch that, and forbid the gaps between constants. */
static bool has_trace(const char *bytes, size_t size)
{
    for (size_t at = 0, matched = 0; at < size; at++) {
        matched = bytes[at] == trace[matched] ? matched + 1 : bytes[at] == trace[0];
        if (matched == sizeof trace - 1)
            return true;
    }
    return false;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *data)
{
    struct search *search = data;
    const ElfW(Phdr) *parts = object->dlpi_phdr, *end = parts + object->dlpi_phnum;
    (void)size;
    if (*object->dlpi_name && !search->libraries_left--)
        return true;
    if (is_our_code(parts) || communication_is_library(object->dlpi_name))
        return false;
    /* Constants lie among the code only where they have no segment of their own. */
    unsigned flags = PF_R | PF_X;
    for (const ElfW(Phdr) *part = parts; part < end; part++)
        flags = part->p_type == PT_LOAD && part->p_flags == PF_R ? PF_R : flags;
    for (const ElfW(Phdr) *part = parts; part < end && !search->is_found; part++) {
        if (part->p_type != PT_LOAD || part->p_flags != flags)
            continue;
        size_t length = part->p_filesz < search->bytes_left ? part->p_filesz : search->bytes_left;
        search->bytes_left -= length;
        search->is_found = has_trace((const char *)(object->dlpi_addr + part->p_vaddr), length);
    }
    return search->is_found;
}

bool cuda_trace_is_found(int library_count)
{
    enum { MOST_BYTES = 16 << 20 };
    struct search search = {library_count, MOST_BYTES, false};
    int saved_errno = errno;
    fork_gate_enter();
    dl_iterate_phdr(search_object, &search);
    fork_gate_leave();
    errno = saved_errno;
    return search.is_found;
}
