/* Stands in for one run of a simulation: it uses no MPI, never picks a GPU, and takes a second. */
#include <cuda_runtime.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int device = 0;
    char address[32] = "";
    void *buffer = NULL;

    if (cudaMalloc(&buffer, 1024) != cudaSuccess) {
        fputs("sim: there is no GPU\n", stderr);
        return 1;
    }
    cudaGetDevice(&device);
    cudaDeviceGetPCIBusId(address, sizeof address, device);
    sleep(1);
    printf("%s ran on the GPU at %s\n", argc > 1 ? argv[1] : "sim", address);
    return 0;
}
