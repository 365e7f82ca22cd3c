// What a user would add before MPI_Init by hand. It does nothing without -DPATCHED.
#include <stdlib.h>

static void pick_gpu_by_hand()
{
#ifdef PATCHED
    int count = 1;
    const char *local = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    cudaGetDeviceCount(&count);
    cudaSetDevice(atoi(local ? local : getenv("MPI_LOCALRANKID")) % count);
    cudaFree(0);
#endif
}
