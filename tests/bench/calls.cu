// Prints nanoseconds per kernel launch, per cudaSetDevice, and per cudaMalloc with its cudaFree.
#include <algorithm>
#include <chrono>
#include <stdio.h>
#include <stdlib.h>

__global__ void nothing()
{
}

// The quickest of many batches, since noise only ever adds time.
template <typename Call> static void measure(int calls, Call call)
{
    double best = 1e18;
    for (int batch = 0; batch < 60; batch++) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < calls; i++)
            call();
        std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
        best = std::min(best, spent.count() / calls);
        cudaDeviceSynchronize();
    }
    printf("%f\n", best);
}

// The argument is the device to set.
int main(int argc, char **argv)
{
    int device = atoi(argv[argc - 1]);
    void *kept = NULL, *memory = NULL;
    cudaSetDevice(device);
    cudaMalloc(&kept, 256); // so that the loop below does not map and unmap a page each time
    measure(500, [] { nothing<<<1, 1>>>(); });
    measure(5000, [=] { cudaSetDevice(device); });
    measure(500, [&] {
        cudaMalloc(&memory, 256);
        cudaFree(memory);
    });
    return cudaGetLastError();
}
