/* Uses the driver as an OpenACC runtime does, and prints what it finds on each thread. With an
 * argument it first asks for the function that gives away an old CUDA runtime. */
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *driver;

static void *look(void *title)
{
    void *context = NULL;
    int device = -1;
    ((int (*)(int *))dlsym(driver, "cuCtxGetDevice"))(&device);
    ((int (*)(void **))dlsym(driver, "cuCtxGetCurrent"))(&context);
    printf("%s: device %d, %s\n", (char *)title, device, context ? "a context" : "no context");
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (argc > 1)
        (void)!dlsym(driver, argv[1]);
    cuInit(0);
    look("at first");
    cudaFree(NULL);
    cuCtxSetCurrent(NULL);
    look("put down");
    return pthread_create(&thread, NULL, look, "new thread") || pthread_join(thread, NULL);
}
