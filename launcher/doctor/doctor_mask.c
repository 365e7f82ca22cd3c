#include "doctor_mask.h"

#include "util/file.h"

/* MPICH 4.0 gives its library the version 12.2. */
static bool has_mpich_4_0_for_cuda(struct doctor *doctor)
{
    const char *path = string_list_find(&doctor->node.names.libraries, MPICH_LIBRARIES);
    if (!path || !text_matches_any("*.so.12.2.*", file_real_path(doctor->arena, path)))
        return false;
    struct executable library = executable_read(doctor->arena, path);
    return executable_mentions(&library, "cudaIpcOpenMemHandle");
}

/* NVSHMEM is often linked statically. */
static bool has_nvshmem_before_cuda_12(const struct doctor *doctor)
{
    enum { CUDA_12 = 12000 };
    const struct string_list *libraries = &doctor->node.names.libraries;
    int driver = doctor->node.set.cuda_version;
    return (string_list_find(libraries, "libnvshmem*") ||
            executable_mentions(&doctor->program, "nvshmemi_")) &&
           (string_list_find(libraries, "libcudart.so.11*") || (driver && driver < CUDA_12));
}

void doctor_check_mask(struct doctor *doctor)
{
    if (!doctor->is_masked)
        return;
    const struct {
        const char *name;
        bool is_there;
    } known[] = {
        {"MPICH 4.0 built for CUDA", has_mpich_4_0_for_cuda(doctor)},
        {"NVSHMEM before CUDA 12", has_nvshmem_before_cuda_12(doctor)},
        {"PyTorch's symmetric memory",
         string_list_find(&doctor->node.names.libraries, "libtorch_cuda*")},
    };
    struct text all = text_new(doctor->arena);
    bool has_one = false;
    for (int i = 0; i < COUNT_OF(known); i++) {
        text_join(&all, i + 1 < COUNT_OF(known) ? ", " : " and ", known[i].name);
        has_one |= known[i].is_there;
        if (known[i].is_there)
            doctor_say(doctor, RISKY, "mask", "method = select",
                       "a mask is known to break or slow copies between ranks with %s",
                       known[i].name);
    }
    if (!has_one)
        doctor_say(doctor, FINE, "mask", NULL,
                   "none is seen of the libraries that need method = select: %s", all.data);
}
