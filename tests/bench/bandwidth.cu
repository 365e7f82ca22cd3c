// Two ranks pass a device buffer back and forth. Prints GB/s for each size in bytes that it is
// given.
#include "hand_patch.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double seconds_per_message(char *buffer, int bytes, int rank)
{
    double start = 0;
    int rounds = bytes > (8 << 20) ? 30 : 100;
    for (int round = -3; round < rounds; round++) { // the first three warm up
        if (round == 0)
            start = MPI_Wtime();
        for (int sender = 0; sender < 2; sender++) {
            if (rank == sender)
                MPI_Send(buffer, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
            else
                MPI_Recv(buffer, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    return (MPI_Wtime() - start) / (2 * rounds);
}

int main(int argc, char **argv)
{
    pick_gpu_by_hand();
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#ifdef UNDER_MPS
    int is_client = 0;
    if (cudaDeviceGetAttribute(&is_client, (cudaDeviceAttr)133, 0) || !is_client)
        MPI_Abort(MPI_COMM_WORLD, 3);
#endif
    for (int i = 1; i < argc; i++) {
        int bytes = atoi(argv[i]);
        char *buffer = NULL, last = 0;
        if (cudaMalloc(&buffer, bytes) || cudaMemset(buffer, rank ? 0 : 7, bytes) ||
            cudaDeviceSynchronize())
            MPI_Abort(MPI_COMM_WORLD, 1);
        double seconds = seconds_per_message(buffer, bytes, rank);
        if (cudaMemcpy(&last, buffer + bytes - 1, 1, cudaMemcpyDeviceToHost) || last != 7)
            MPI_Abort(MPI_COMM_WORLD, 2);
        if (rank == 0)
            printf("%f\n", bytes / seconds / 1e9);
    }
    MPI_Finalize();
    return 0;
}
