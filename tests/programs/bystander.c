/* Looks symbols up in every way, and prints all that it could notice of a preloaded library. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static void look_up(const char *title, void *handle, const char *name)
{
    errno = 42;
    void *found = dlsym(handle, name);
    int after = errno;
    const char *error = dlerror();
    Dl_info info = {0};
    if (found)
        dladdr(found, &info);
    printf("%s %s: in %s, errno %d, %s\n", title, name, found ? info.dli_fname : "nothing", after,
           !error                ? "no error"
           : strstr(error, name) ? "an error that names it"
                                 : error);
}

int main(int argc, char **argv)
{
    if (argc > 1) /* twice, since the first look-up takes another path than the rest */
        return puts(argv[1]) < 0 || fflush(stdout) || puts(argv[argc - 1]) < 0;
    printf("at start: errno %d, %s\n", errno, dlerror() ? "an error" : "no error");
    void *libm = dlopen("libm.so.6", RTLD_NOW), *self = dlopen(NULL, RTLD_NOW);
    const char *names[] = {"puts",           "cos",      "absent",    "cuInit",
                           "cuCtxGetDevice", "MPI_Init", "PMPI_Init", "cudaSetDevice"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        look_up("default", RTLD_DEFAULT, names[i]);
        look_up("self", self, names[i]);
        look_up("libm", libm, names[i]);
    }
    look_up("next", RTLD_NEXT, "puts");
    return 0;
}
