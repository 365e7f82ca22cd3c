/* The six ways into MPI. Fortran bindings call the PMPI_ names. */
#include "context.h"
#include "hook.h"

enum { MPI_ERROR = 15 /* MPI_ERR_OTHER in MPICH; any non-zero value says failure */ };

int on_mpi_init(wrapped *real, WORDS)
{
    context_enter_mpi();
    int result = real(a, b, c, d, e);
    context_leave_mpi();
    return result;
}

WRAPPER(MPI_Init, on_mpi_init, MPI_ERROR)
WRAPPER(MPI_Init_thread, on_mpi_init, MPI_ERROR)
WRAPPER(MPI_Session_init, on_mpi_init, MPI_ERROR)
WRAPPER(PMPI_Init, on_mpi_init, MPI_ERROR)
WRAPPER(PMPI_Init_thread, on_mpi_init, MPI_ERROR)
WRAPPER(PMPI_Session_init, on_mpi_init, MPI_ERROR)
