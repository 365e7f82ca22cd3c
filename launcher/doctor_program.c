/* gpuaffinity doctor PROGRAM: what the program's file says. */
#include "doctor_program.h"

static void check_mpi(struct doctor *doctor)
{
    static const struct {
        const char *libraries, *name;
    } families[] = {
        {"libmpi_ibm*", "Spectrum MPI"},
        {"libmpi_gnu* libmpi_cray* libmpi_nvidia* libmpi_intel*", "Cray MPICH"},
        {"libmpi.so.[24]0*", "Open MPI"},
        {"libmpich*", "MPICH"},
        {MPICH_LIBRARIES, "MPICH or a relative (MVAPICH, Intel MPI)"},
        {"libmpi.so* libmpi_*", "an MPI"},
    };
    for (int i = 0; i < COUNT_OF(families); i++) {
        const char *path = string_list_find(&doctor->node.names.libraries, families[i].libraries);
        if (path) {
            doctor_say(doctor, FINE, "MPI", NULL, "it links %s: %s", families[i].name, path);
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
    bool is_static = executable_mentions(program, "libcuda.so") &&
                     (executable_mentions(program, "cuGetProcAddress") ||
                      executable_mentions(program, "cudaErrorInsufficientDriver"));
    bool uses_openacc = executable_mentions(program, "acc_set_device_num");
    if (is_static)
        doctor_say(doctor, FINE, "CUDA", NULL, "its CUDA runtime is static");
    else if (shared)
        doctor_say(doctor, FINE, "CUDA", NULL, "its CUDA runtime is shared: %s", shared);
    else
        doctor_say(doctor, FINE, "CUDA", NULL, "it links no CUDA runtime that is found here");
    if ((is_static || uses_openacc) &&
        doctor->node.config.settings.of[KEY_METHOD].word != METHOD_SELECT)
        doctor_say(
            doctor, RISKY, "CUDA", "method = select",
            "if it picks device \"local rank\" or insists on a number of GPUs, %s will refuse "
            "that under a mask, where no hook can see it",
            is_static ? "the static runtime" : "OpenACC");
}

void doctor_check_program(struct doctor *doctor)
{
    const struct executable *program = &doctor->program;
    const char *name = text_quote(doctor->arena, program->path);
    const char *per_rank = "mpirun gpuaffinity run --method mask PROGRAM";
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
        check_mpi(doctor);
        check_cuda(doctor);
    }
}
