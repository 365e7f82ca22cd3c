/* duty PERCENT SECONDS MIB: keeps the GPU busy for that share of every 100 ms, and holds that much
 * memory during the middle third. Prints the share as the kernels themselves timed it. */
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

__managed__ unsigned long long busy_ns;

__device__ unsigned long long now_ns()
{
    unsigned long long time;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
    return time;
}

__global__ void spin(unsigned long long ns)
{
    unsigned long long start = now_ns();
    while (now_ns() - start < ns)
        continue;
    busy_ns += now_ns() - start;
}

int main(int, char **argv)
{
    int percent = atoi(argv[1]), periods = 10 * atoi(argv[2]);
    void *memory = nullptr;
    cudaFree(nullptr);
    auto start = std::chrono::steady_clock::now();
    for (int period = 1; period <= periods; period++) {
        if (period == periods / 3 && cudaMalloc(&memory, (size_t)atoi(argv[3]) << 20))
            return 1;
        if (period == 2 * periods / 3)
            cudaFree(memory);
        if (percent)
            spin<<<1, 1>>>(percent * 1000000ULL);
        cudaDeviceSynchronize();
        std::this_thread::sleep_until(start + period * std::chrono::milliseconds(100));
    }
    printf("%f\n", busy_ns / (periods * 1e6));
    return cudaGetLastError();
}
