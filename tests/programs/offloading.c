/* Allocates on a device through a real offloading library: the default one, or the one at this
 * rank's place in the list that is the argument. Prints the number of devices and its own.
 * -DOPENACC uses GCC's OpenACC and not OpenMP. -DLLVM registers code for a GPU as clang's programs
 * do when they are loaded, which needs no compiler for that GPU. */
#include <elf.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef OPENACC
#include <openacc.h>
#define count_devices() acc_get_num_devices(acc_device_nvidia)
#define set_device(device) acc_set_device_num(device, acc_device_nvidia)
#define get_device() acc_get_device_num(acc_device_nvidia)
#define allocate() acc_malloc(64)
#else
int omp_get_num_devices(void);
int omp_get_default_device(void);
void omp_set_default_device(int device);
void *omp_target_alloc(size_t size, int device);
#define count_devices omp_get_num_devices
#define set_device omp_set_default_device
#define get_device omp_get_default_device
#define allocate() omp_target_alloc(64, get_device())
#endif

#ifdef LLVM
enum { CUDA_ABI = 51, WIDE_ADDRESSES = 0x400, SM_90 = 90 };
static Elf64_Ehdr code = {
    {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT, CUDA_ABI},
    .e_type = ET_EXEC,
    .e_machine = EM_CUDA,
    .e_version = EV_CURRENT,
    .e_flags = WIDE_ADDRESSES | SM_90,
    .e_ehsize = sizeof code};
static void *image[4] = {&code, &code + 1};
static struct {
    int count;
    void *images, *entries[2];
} program = {1, image};

void __tgt_register_lib(void *program);   /* NOLINT: LLVM's name */
void __tgt_unregister_lib(void *program); /* NOLINT */

static void unregister_code(void)
{
    __tgt_unregister_lib(&program);
}

__attribute__((constructor)) static void register_code(void)
{
    __tgt_register_lib(&program);
    atexit(unregister_code);
}
#endif

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc > 1)
        set_device(argv[1][2 * (size_t)rank] - '0');
    int has_memory = allocate() != NULL;
    printf("rank %d: device %d of %d\n", rank, get_device(), count_devices());
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return !has_memory;
}
