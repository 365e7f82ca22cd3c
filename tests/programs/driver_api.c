/* Reaches cuInit in the way that its argument names. */
#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *way = argv[argc - 1];
    void *init = (void *)cuInit;
    if (strcmp(way, "dlsym") == 0)
        init = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    if (strcmp(way, "default") == 0)
        init = dlsym(RTLD_DEFAULT, "cuInit");
    if (strcmp(way, "proc") == 0)
        cuGetProcAddress("cuInit", &init, 11030, 0);
    if (strcmp(way, "proc_v2") == 0)
        cuGetProcAddress_v2("cuInit", &init, 12000, 0, NULL);
    return ((int (*)(unsigned))init)(0);
}
