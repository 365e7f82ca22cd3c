// Picks device 0 and works there in many ways. Prints their sums, its GPU's address, and whether
// the real device 0 has its primary context.
#include <cublas_v2.h>
#include <cufft.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <thread>

#define CHECK(call)                                          \
    if (int error = (call)) {                                \
        fprintf(stderr, "app: %s gives %d\n", #call, error); \
        exit(1);                                             \
    }

__global__ void fill(float *values)
{
    values[threadIdx.x] = threadIdx.x;
}

static void sum(const char *title, bool in_graph)
{
    float *values = NULL, total = 0;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cublasHandle_t blas;
    CHECK(cudaMalloc(&values, 1000 * sizeof *values));
    CHECK(cudaStreamCreate(&stream));
    CHECK(in_graph ? cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) : cudaSuccess);
    fill<<<1, 1000, 0, stream>>>(values);
    if (in_graph) {
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&ready, graph, 0));
        CHECK(cudaGraphLaunch(ready, stream));
    }
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cublasCreate(&blas));
    CHECK(cublasSasum(blas, 1000, values, 1, &total));
    printf("%s %.0f\n", title, total);
}

// The first term of a Fourier transform is the sum.
static void transform()
{
    float *values = NULL, total = 0;
    cufftComplex *terms = NULL;
    cufftHandle plan;
    CHECK(cudaMalloc(&values, 1000 * sizeof *values) || cudaMalloc(&terms, 501 * sizeof *terms));
    fill<<<1, 1000>>>(values);
    CHECK(cufftPlan1d(&plan, 1000, CUFFT_R2C, 1) || cufftExecR2C(plan, values, terms));
    CHECK(cudaMemcpy(&total, terms, sizeof total, cudaMemcpyDeviceToHost));
    printf("transform %.0f\n", total);
}

int main()
{
    int device = -1, is_active = -1;
    char address[32];
    setlinebuf(stdout);
    CHECK(cudaSetDevice(0));
    CHECK(cudaGetDevice(&device) || device);
    sum("kernel", false);
    sum("graph", true);
    std::thread(sum, "thread", false).join();
    transform();
    CHECK(cudaDeviceGetPCIBusId(address, sizeof address, 0));
    // dlvsym leads past the library's hook.
    auto look_up = (void *(*)(void *, const char *))dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    auto state = (int (*)(int, unsigned *, int *))look_up(dlopen("libcuda.so.1", RTLD_NOW),
                                                          "cuDevicePrimaryCtxGetState");
    unsigned flags = 0;
    CHECK(state(0, &flags, &is_active));
    printf("primary %d\naddress %s\n", is_active, address);
    return 0;
}
