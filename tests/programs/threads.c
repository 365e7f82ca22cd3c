/* Prints the CPUs that each OpenMP thread may run on, after a first CUDA call. With an argument,
 * the OpenMP runtime starts before that call. */
#include <cuda_runtime.h>
#include <sched.h>
#include <stdio.h>

int omp_get_max_threads(void);

int main(int argc, char **argv)
{
    if (argc > 1 && *argv[1] && omp_get_max_threads() < 1)
        return 1;
    cudaFree(NULL);
#pragma omp parallel
#pragma omp critical
    {
        cpu_set_t cpus;
        sched_getaffinity(0, sizeof cpus, &cpus);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &cpus))
                printf("%d,", cpu);
        puts("");
    }
    return 0;
}
