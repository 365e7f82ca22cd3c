/* Says whether cudaGetDevice leaves a new thread with a context, asking the driver past any hook.
 */
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *ask(void *unused)
{
    void *(*look_up)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5"),
                                        *context = NULL;
    if (!look_up)
        look_up = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.17");
    cudaGetDevice(&(int){0});
    ((int (*)(void **))look_up(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent"))(&context);
    puts(context ? "has a context" : "has none");
    return unused;
}

int main(void)
{
    pthread_t thread;
    return cudaFree(NULL) || pthread_create(&thread, NULL, ask, NULL) || pthread_join(thread, NULL);
}
