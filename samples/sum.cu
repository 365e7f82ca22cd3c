// Each rank sums its part of 1..N on its GPU, and MPI adds the parts up. It never picks a GPU.
#include <mpi.h>
#include <stdio.h>

__global__ void add_part(unsigned long long *sum, int first, int step, int last)
{
    long long number = first + (long long)step * (blockIdx.x * blockDim.x + threadIdx.x);
    if (number <= last)
        atomicAdd(sum, (unsigned long long)number);
}

int main(int argc, char **argv)
{
    const int last = 1000000;
    int rank = 0, size = 0;
    unsigned long long *on_gpu = NULL, part = 0, total = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    cudaMalloc(&on_gpu, sizeof part);
    cudaMemset(on_gpu, 0, sizeof part);
    add_part<<<last / size / 256 + 1, 256>>>(on_gpu, rank + 1, size, last);
    cudaError_t error = cudaMemcpy(&part, on_gpu, sizeof part, cudaMemcpyDeviceToHost);
    if (error != cudaSuccess)
        fprintf(stderr, "rank %d: %s\n", rank, cudaGetErrorString(error));

    MPI_Allreduce(&part, &total, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
    bool is_right = total == (unsigned long long)last * (last + 1) / 2;
    if (rank == 0)
        printf("the sum is %llu, which is %s\n", total, is_right ? "right" : "wrong");
    MPI_Finalize();
    return !is_right;
}
