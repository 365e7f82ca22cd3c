/* gpuaffinity doctor PROGRAM: what the program's file says. */
#include "doctor_program.h"

#include "common/launcher_line.h"

#define OPEN_MPI_LIBRARIES "libmpi.so.[24]0*"

/* Ranks that another MPI's launcher starts each take themselves for rank 0 of 1. */
static void check_launcher_fits(struct doctor *doctor)
{
    const struct string_list *libraries = &doctor->node.names.libraries;
    const char *launcher = doctor->rank.launcher,
               *mpirun = file_find_program(doctor->arena, "mpirun");
    if (launcher ? !text_matches_any("openmpi hydra mvapich", launcher) : !mpirun)
        return;
    bool starts_open_mpi = launcher ? text_same(launcher, "openmpi")
                                    : launcher_line_is_open_mpi(doctor->arena, mpirun);
    if (string_list_find(libraries, starts_open_mpi ? MPICH_LIBRARIES : OPEN_MPI_LIBRARIES))
        doctor_say(doctor, launcher ? BROKEN : RISKY, "MPI",
                   "start it with the mpirun of the MPI that it was built with",
                   "it was built for another MPI than %s, so each rank would run alone as rank 0",
                   launcher ? arena_printf(doctor->arena, "the launcher's (%s)", launcher)
                            : mpirun);
}

static void check_mpi(struct doctor *doctor)
{
    static const struct {
        const char *libraries, *name;
    } families[] = {
        {"libmpi_ibm*", "Spectrum MPI"},
        {"libmpi_gnu* libmpi_cray* libmpi_nvidia* libmpi_intel*", "Cray MPICH"},
        {OPEN_MPI_LIBRARIES, "Open MPI"},
        {"libmpich*", "MPICH"},
        {MPICH_LIBRARIES, "MPICH or a relative (MVAPICH, Intel MPI)"},
        {"libmpi.so* libmpi_*", "an MPI"},
    };
    for (int i = 0; i < COUNT_OF(families); i++) {
        const char *path = string_list_find(&doctor->node.names.libraries, families[i].libraries);
        if (path) {
            doctor_say(doctor, FINE, "MPI", NULL, "it links %s: %s", families[i].name, path);
            check_launcher_fits(doctor);
            return;
        }
    }
    if (!string_list_find(&doctor->missing_libraries, "libmpi*") &&
        executable_mentions(&doctor->program, "PMPI_Init"))
        doctor_say(doctor, RISKY, "MPI", "link it to a shared MPI library",
                   "its MPI seems to be static: it gets its GPU, but no context before MPI starts");
    else
        doctor_say(doctor, FINE, "MPI", NULL, "it links no MPI library that is found here");
}

static void check_cuda(struct doctor *doctor)
{
    const struct executable *program = &doctor->program;
    const struct string_list *libraries = &doctor->node.names.libraries;
    const char *shared = string_list_find(libraries, "libcudart*");
    bool is_static = !executable_find_symbol(program, "cuda[A-Z]*", SYMBOL_IMPORTED) &&
                     executable_mentions(program, "libcuda.so") &&
                     (executable_mentions(program, "cuGetProcAddress") ||
                      executable_mentions(program, "cudaErrorInsufficientDriver"));
    bool uses_openacc = executable_mentions(program, "acc_set_device_num");
    if (is_static)
        doctor_say(doctor, FINE, "CUDA", NULL, "its CUDA runtime is static");
    else if (shared)
        doctor_say(doctor, FINE, "CUDA", NULL, "its CUDA runtime is shared: %s", shared);
    else
        doctor_say(doctor, FINE, "CUDA", NULL, "it links no CUDA runtime that is found here");
    if ((is_static || uses_openacc) && doctor->is_masked)
        doctor_say(
            doctor, RISKY, "CUDA", "method = select",
            "if it picks device \"local rank\" or insists on a number of GPUs, %s will refuse "
            "that under a mask, where no hook can see it",
            is_static ? "the static runtime" : "OpenACC");
    const char *opener = string_list_find(
        libraries, "libomptarget.so.1[89]* libomptarget.so.[2-9][0-9]* libsycl.so*");
    if (opener && !doctor->is_masked)
        doctor_say(doctor, RISKY, "CUDA", "method = mask",
                   "%s opens every GPU as it starts, so all ranks stay on GPU 0 unless the program "
                   "picks for them",
                   text_file_name(opener));
}

/* The two ways of loading that no preloaded library can serve. */
static void check_loading(struct doctor *doctor)
{
    static const char hooked[] =
        "cuInit cuDeviceGet cuDeviceGetCount cuGetProcAddress cuGetProcAddress_v2 "
        "cuCtx[GS]etCurrent "
        "cuCtxCreate_v[234] cuCtxPushCurrent_v2 cuDevicePrimaryCtxRetain cuMem*Access "
        "cuMemCreate cuMemPoolCreate cuMemGetAllocationGranularity cuMem*MemPool cuMemAdvise* "
        "cuMem*Prefetch* cuMemcpy*Batch* cuGraphAddMemAllocNode";
    static const char cure[] = "mpirun gpuaffinity run --method mask env -u LD_PRELOAD PROGRAM";
    const struct string_list *libraries = &doctor->node.names.libraries;
    for (int i = 0; i < libraries->count; i++) {
        struct executable library = executable_read(doctor->arena, libraries->items[i]);
        const char *variable = executable_find_symbol(&library, hooked, SYMBOL_OPEN_VARIABLE);
        if (variable)
            doctor_say(doctor, BROKEN, "program", cure,
                       "%s has a variable named %s, which the preloaded function would replace",
                       library.path, variable);
    }
    if (executable_find_symbol(&doctor->program, "dlmopen", SYMBOL_IMPORTED))
        doctor_say(
            doctor, RISKY, "program", cure,
            "it calls dlmopen, and no preloaded library reaches an MPI or CUDA that is loaded so");
}

void doctor_check_program(struct doctor *doctor)
{
    const struct executable *program = &doctor->program;
    const char *name = text_quote(doctor->arena, program->path);
    const char *per_rank = "mpirun gpuaffinity run PROGRAM";
    if (program->kind == EXECUTABLE_UNREADABLE) {
        doctor_say(doctor, BROKEN, "program", "check its name, PATH and permissions",
                   "cannot read %s", name);
    } else if (program->kind == EXECUTABLE_FOREIGN) {
        doctor_say(doctor, BROKEN, "program", "build it for this machine",
                   "%s is damaged, or made for another processor", name);
    } else if (program->kind == EXECUTABLE_SCRIPT) {
        doctor_say(doctor, FINE, "program", NULL,
                   "%s is a script for %s; the library acts in what it loads or starts", name,
                   program->interpreter ? program->interpreter : "the shell");
    } else if (program->is_privileged || program->kind == EXECUTABLE_STATIC) {
        doctor_say(doctor, BROKEN, "program", per_rank, "%s is %s, so preloading cannot work", name,
                   program->is_privileged ? "setuid, setgid or has capabilities"
                                          : "linked statically");
    } else {
        doctor_say(doctor, FINE, "program", NULL, "%s is linked dynamically, so preloading works",
                   name);
        for (int i = 0; i < doctor->missing_libraries.count; i++) {
            const char *library = doctor->missing_libraries.items[i];
            bool is_driver = text_matches_any("libcuda.so* libnvidia-*", library);
            doctor_say(doctor, is_driver ? RISKY : BROKEN, "program",
                       is_driver ? "run it on a GPU node"
                                 : "load its modules, or set LD_LIBRARY_PATH",
                       "it needs %s, which is not found", library);
        }
        check_loading(doctor);
        if (doctor_is_interpreter(doctor)) {
            doctor_say(doctor, FINE, "program", NULL,
                       "it runs %s; the library acts in what that loads",
                       text_quote(doctor->arena, doctor->node.names.program));
        } else {
            check_mpi(doctor);
            check_cuda(doctor);
        }
    }
}
