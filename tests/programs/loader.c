/* Reaches MPI and CUDA through dlopen, as interpreters do: loader WAY LIBRARY... */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int MPI_Init(int *argc, char ***argv) __attribute__((weak));
int cuInit(unsigned flags) __attribute__((weak));
int cudaSetDevice(int device) __attribute__((weak));

static void *local(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *found = handle ? dlsym(handle, name) : NULL;
    if (!found) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    return found;
}

int main(int argc, char **argv)
{
    const char *way = argv[1];
    if (strcmp(way, "weak") == 0)
        return printf("%d %d %d\n", MPI_Init && !MPI_Init(NULL, NULL), cuInit && !cuInit(0),
                      !!cudaSetDevice) < 0;
    if (strcmp(way, "module") == 0)
        return ((int (*)(void))local(argv[2], "start"))() ||
               ((int (*)(void))local(argv[2], "MPI_Finalize"))();
    if (strcmp(way, "ctypes") == 0)
        return ((int (*)(int *, char ***))local(argv[2], "MPI_Init"))(NULL, NULL) ||
               ((int (*)(void))local(argv[2], "MPI_Finalize"))();
    for (int i = 2, version = 0; strcmp(way, "ask") == 0 && i < argc; i++) {
        ((int (*)(int *))local(argv[i], "ask"))(&version);
        printf("%d\n", version / 1000);
    }
    if (strcmp(way, "ask") == 0)
        return 0;

    int (*init)(unsigned) = local("libcuda.so.1", "cuInit");
    errno = 42;
    int result = init(0) ? 1 : init(0);
    printf("cuInit %d, errno %d, %s\n", result, errno, dlerror() ? "an error" : "no error");
    return strcmp(way, "then_hwloc") == 0 &&
           ((int (*)(void *))local("libhwloc.so.15", "hwloc_topology_init"))(NULL);
}
