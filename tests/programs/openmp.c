/* Prints the CPUs of each OpenMP thread, after a first CUDA call. */
#include <cuda_runtime.h>
#include <sched.h>
#include <stdio.h>

int main(void)
{
    cudaFree(NULL);
#pragma omp parallel num_threads(3)
    {
        cpu_set_t cpus;
        sched_getaffinity(0, sizeof cpus, &cpus);
        printf("%d CPUs, on %d\n", CPU_COUNT(&cpus), sched_getcpu());
    }
    return 0;
}
