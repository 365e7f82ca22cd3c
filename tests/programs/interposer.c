/* Other people's preloaded libraries. Each says when it is entered, and calls the
 * next definition. */
#include <dlfcn.h>
#include <stdio.h>
#include <unhooked.h>
#include <unistd.h>

#define SAY(text) (void)!write(STDOUT_FILENO, text "\n", sizeof(text))

#if defined(PUTS)
int puts(const char *text)
{
    SAY("puts traced");
    return ((int (*)(const char *))dlsym(RTLD_NEXT, "puts"))(text);
}
#elif defined(CUINIT)
int cuInit(unsigned flags)
{
    SAY("cuInit traced");
    return ((int (*)(unsigned))dlsym(RTLD_NEXT, "cuInit"))(flags);
}
#elif defined(DLSYM)
void *dlsym(void *handle, const char *name)
{
    if (name[0] == 'c' && name[1] == 'u' && name[2] == 'G')
        SAY("dlsym traced");
    return unhooked(handle, name);
}
#elif defined(PROFILER)
int PMPI_Init(int *argc, char ***argv);

int MPI_Init(int *argc, char ***argv)
{
    SAY("MPI_Init traced");
    return PMPI_Init(argc, argv);
}
#elif defined(FORWARD_TO)  /* a libcuda.so.1 in front of the real one */
int cuInit(unsigned flags)
{
    SAY("forwarded");
    return ((int (*)(unsigned))dlsym(dlopen(FORWARD_TO, RTLD_NOW), "cuInit"))(flags);
}
#elif defined(CONSTRUCTOR) /* calls CUDA while it holds the loader's lock */
int cuInit(unsigned flags);

__attribute__((constructor)) static void start_cuda(void)
{
    cuInit(0);
}
#elif defined(TAIL_CALL)
int cudaDeviceGetAttribute(int *value, int attribute, int device);

int ask(int *value)
{
    return cudaDeviceGetAttribute(value, 1, 0);
}
#elif defined(START_MPI)
int MPI_Init(int *argc, char ***argv);

int start(void)
{
    return MPI_Init(NULL, NULL);
}
#elif defined(SERIAL_MPI)   /* as sequential MUMPS brings */
int MPI_Init(int *argc, char ***argv)
{
    SAY("the stub");
    return argc || argv;
}
#elif defined(OWN_POINTERS) /* as cuew keeps */
int (*cuInit)(unsigned);

int start(void)
{
    cuInit = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    return cuInit(0);
}
#elif defined(SETUID)       /* what the kernel tells a setuid program */
#include <sys/auxv.h>

unsigned long getauxval(unsigned long type)
{
    return type == AT_SECURE;
}
#elif defined(FILES) /* a tracer of I/O, which keeps a table of the process's descriptors */
static pid_t owner;

__attribute__((constructor)) static void note_owner(void)
{
    owner = getpid();
}

static void check_caller(void)
{
    static int has_had_stranger;
    has_had_stranger |= getpid() != owner;
    if (has_had_stranger && getpid() == owner)
        SAY("another process has changed our table");
}

int close(int descriptor)
{
    check_caller();
    return ((int (*)(int))unhooked(RTLD_NEXT, "close"))(descriptor);
}
#elif defined(OWN_HWLOC)
int hwloc_topology_init(void *topology)
{
    SAY("the program's own hwloc");
    return topology ? -1 : 0;
}
#endif
