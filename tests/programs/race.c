/* Does things at once that a choice could trip over: race threads | getenv | fork |
 * dlopen LIBRARY */
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { THREADS = 16 };

static pthread_barrier_t start;
static atomic_bool done;
static atomic_int failures;
static const char *way, *library;

static void work(void)
{
    void *memory = NULL;
    failures += cudaMalloc(&memory, 8) != cudaSuccess || cudaFree(memory) != cudaSuccess;
}

/* A child forked before the driver started must get through its own choice; a later one gets 3. */
static void fork_until_done(void)
{
    for (int i = 0; i < 50 && !done; i++) {
        int status = 0;
        pid_t child = fork();
        if (child == 0) {
            int result = cuInit(0);
            _exit(result != CU_OK && result != CU_NOT_INITIALIZED);
        }
        failures += waitpid(child, &status, 0) != child || status != 0;
    }
}

static void *contend(void *argument)
{
    long number = (long)argument;
    pthread_barrier_wait(&start);
    if (strcmp(way, "getenv") == 0) {
        while (!done)
            failures += !getenv("RACE_99");
    } else if (strcmp(way, "fork") == 0) {
        if (number == 1)
            fork_until_done();
    } else if (strcmp(way, "dlopen") == 0) {
        usleep(1000); /* the main thread is inside NVML by now */
        failures += !dlopen(library, RTLD_NOW);
    } else {
        failures += number % 3 == 0   ? cuInit(0)
                    : number % 3 == 1 ? cudaGetDeviceCount(&(int){0})
                                      : 0;
        work();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    way = argv[1];
    library = argv[argc - 1];
    for (int i = 0; i < 100;
         i++) { /* moves the environment to the heap, where setenv would free it */
        char name[16];
        snprintf(name, sizeof name, "RACE_%d", i);
        setenv(name, "1", 1);
    }
    char **before = environ, *first = environ[0];
    int count = strcmp(way, "getenv") == 0 ? 3 : THREADS;
    pthread_barrier_init(&start, NULL, count);
    for (long i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, contend, (void *)i);
    pthread_barrier_wait(&start);
#ifdef WITH_MPI
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0});
#endif
    work();
    done = true;
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
#ifdef WITH_MPI
    MPI_Finalize();
#else
    failures += environ == before || before[0] != first;
#endif
    (void)before, (void)first;
    return failures != 0;
}
