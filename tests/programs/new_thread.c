/* Says whether cudaGetDevice leaves a new thread with a context, asking the driver past
 * any hook. */
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unhooked.h>

static void *ask(void *unused)
{
    void *context = NULL;
    cudaGetDevice(&(int){0});
    ((int (*)(void **))unhooked(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent"))(&context);
    puts(context ? "has a context" : "has none");
    return unused;
}

int main(void)
{
    pthread_t thread;
    return cudaFree(NULL) || pthread_create(&thread, NULL, ask, NULL) || pthread_join(thread, NULL);
}
