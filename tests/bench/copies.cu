/* The self-test's copies, by hand with the runtime and the host's clock. Prints GB/s to the GPU,
 * from it, and from another process's buffer. */
#include <chrono>
#include <cstdio>
#include <unistd.h>

static const size_t BYTES = 64 << 20;

static void time_copies(void *target, void *source, int rounds)
{
    cudaMemcpy(target, source, BYTES, cudaMemcpyDefault);
    cudaDeviceSynchronize();
    auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < rounds; round++)
        cudaMemcpyAsync(target, source, BYTES, cudaMemcpyDefault);
    cudaDeviceSynchronize();
    std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    printf("%f\n", rounds * BYTES / spent.count() / 1e9);
}

int main()
{
    int handles[2], lifeline[2];
    void *own = nullptr, *pinned = nullptr, *theirs = nullptr;
    cudaIpcMemHandle_t handle;
    if (pipe(handles) || pipe(lifeline))
        return 1;
    bool is_owner = fork() == 0;
    cudaMalloc(&own, BYTES);
    if (is_owner) {
        close(lifeline[1]);
        cudaIpcGetMemHandle(&handle, own);
        return write(handles[1], &handle, sizeof handle) < 0 || read(lifeline[0], &handle, 1);
    }
    if (read(handles[0], &handle, sizeof handle) < 0 || cudaMallocHost(&pinned, BYTES) ||
        cudaIpcOpenMemHandle(&theirs, handle, cudaIpcMemLazyEnablePeerAccess))
        return 1;
    time_copies(own, pinned, 20);
    time_copies(pinned, own, 20);
    time_copies(own, theirs, 200);
    return cudaGetLastError();
}
