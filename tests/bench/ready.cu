// Prints the monotonic clock once MPI and every rank's context are ready.
#include "hand_patch.h"

#include <mpi.h>
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv)
{
    pick_gpu_by_hand();
    int rank = 0;
    struct timespec now;
    MPI_Init(&argc, &argv);
    if (cudaFree(0))
        MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    clock_gettime(CLOCK_MONOTONIC, &now);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        printf("%lld.%09ld\n", (long long)now.tv_sec, now.tv_nsec);
    MPI_Finalize();
    return 0;
}
