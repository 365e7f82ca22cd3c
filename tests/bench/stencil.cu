// A 2-D Jacobi sweep in doubles, with its rows split over the ranks and halos that go through
// pinned memory. Prints microseconds per step for each size that it is given, and fails on a wrong
// result.
#include "hand_patch.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <utility>
#include <vector>

enum { WAVES = 7, BATCH = 20 };

__global__ void sweep(const double *from, double *to, int size)
{
    size_t column = blockIdx.x * blockDim.x + threadIdx.x, at = (blockIdx.y + 1) * size + column;
    to[at] = (from[at - size] + from[at + size] + (column ? from[at - 1] : 0) +
              (column + 1 < size ? from[at + 1] : 0)) /
             4;
}

// `grid` has `rows` of its own between two halo rows.
static void exchange(double *grid, double *pinned, int size, int rows, int above, int below)
{
    size_t bytes = size * sizeof(double);
    cudaMemcpy(pinned, grid + size, bytes, cudaMemcpyDeviceToHost);
    cudaMemcpy(pinned + size, grid + (size_t)rows * size, bytes, cudaMemcpyDeviceToHost);
    MPI_Sendrecv(pinned, size, MPI_DOUBLE, above, 0, pinned + 3 * size, size, MPI_DOUBLE, below, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(pinned + size, size, MPI_DOUBLE, below, 0, pinned + 2 * size, size, MPI_DOUBLE,
                 above, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    cudaMemcpy(grid, pinned + 2 * size, bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(grid + (size_t)(rows + 1) * size, pinned + 3 * size, bytes, cudaMemcpyHostToDevice);
}

// The start is a product of sines, which each step only scales, so the right result is known.
static double microseconds_per_step(int size, int rank, int ranks)
{
    int rows = size / ranks, steps = 0;
    std::vector<double> wave(size), field((size_t)rows * size);
    for (int i = 0; i < size; i++)
        wave[i] = sin(M_PI * WAVES * (i + 1) / (size + 1));
    for (size_t i = 0; i < field.size(); i++)
        field[i] = wave[rank * rows + i / size] * wave[i % size];
    double *from, *to, *pinned, start = 0, spent = 0;
    size_t bytes = field.size() * sizeof(double), halos = 2 * size * sizeof(double);
    if (cudaMalloc(&from, bytes + halos) || cudaMalloc(&to, bytes + halos) ||
        cudaMallocHost(&pinned, 2 * halos) || cudaMemset(pinned, 0, 2 * halos) ||
        cudaMemcpy(from + size, field.data(), bytes, cudaMemcpyHostToDevice))
        MPI_Abort(MPI_COMM_WORLD, 1);

    for (; spent < 0.4; steps += BATCH) { // the first batch warms up
        for (int step = 0; step < BATCH; step++) {
            exchange(from, pinned, size, rows, rank ? rank - 1 : MPI_PROC_NULL,
                     rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL);
            sweep<<<dim3(size / 256, rows), 256>>>(from, to, size);
            std::swap(from, to);
        }
        cudaDeviceSynchronize();
        start = steps ? start : MPI_Wtime();
        spent = MPI_Wtime() - start;
        MPI_Bcast(&spent, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }

    double scale = pow(cos(M_PI * WAVES / (size + 1)), steps);
    int is_wrong = cudaMemcpy(field.data(), from + size, bytes, cudaMemcpyDeviceToHost);
    for (size_t i = 0; i < field.size(); i++)
        is_wrong |=
            !(fabs(field[i] - scale * wave[rank * rows + i / size] * wave[i % size]) < 1e-9);
    MPI_Barrier(MPI_COMM_WORLD); // no rank is ended while it has work outstanding
    if (is_wrong)
        MPI_Abort(MPI_COMM_WORLD, 2);
    return 1e6 * spent / (steps - BATCH);
}

int main(int argc, char **argv)
{
    pick_gpu_by_hand();
    int rank = 0, ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 1; i < argc; i++) {
        double time = microseconds_per_step(atoi(argv[i]), rank, ranks);
        if (rank == 0)
            printf("%f\n", time);
    }
    MPI_Finalize();
    return 0;
}
