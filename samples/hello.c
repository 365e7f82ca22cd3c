/* An ordinary MPI + CUDA program: it starts MPI, never picks a GPU, and says where it ended up.
 * Built with -DPICK=0 it picks device 0, and with -DPICK=3-rank it spreads its ranks itself. */
#include <cuda_runtime.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank = 0, device = 0;
    char address[32] = "";
    void *buffer = NULL;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#ifdef PICK
    if (cudaSetDevice(PICK) != cudaSuccess)
        return 1;
#endif
    cudaError_t error = cudaMalloc(&buffer, 1024);
    if (error == cudaSuccess) {
        cudaGetDevice(&device);
        cudaDeviceGetPCIBusId(address, sizeof address, device);
        printf("rank %d works on the GPU at %s\n", rank, address);
        cudaFree(buffer);
    } else {
        printf("rank %d has no GPU (CUDA error %d)\n", rank, (int)error);
    }
    MPI_Finalize();
    return 0;
}
