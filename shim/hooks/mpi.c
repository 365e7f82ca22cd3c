/* The six ways into MPI, and the two ways out. Fortran bindings call the PMPI_ names. */
#include "early_context.h"
#include "hook.h"
#include "refusal.h"

#include <unistd.h>

#include <stdint.h>

enum { MPI_ERROR = 15 /* MPI_ERR_OTHER in MPICH; any non-zero value says failure */ };

/* An int in some MPIs and a pointer in others; both travel in one register. */
typedef uintptr_t mpi_handle;

static int on_init(int (*real)(int *, char ***), int *argc, char ***argv)
{
    bool is_real = early_context_enter_mpi(real);
    return early_context_leave_mpi(is_real, real(argc, argv));
}

static int on_init_thread(int (*real)(int *, char ***, int, int *), int *argc, char ***argv,
                          int required, int *provided)
{
    bool is_real = early_context_enter_mpi(real);
    return early_context_leave_mpi(is_real, real(argc, argv, required, provided));
}

static int on_session_init(int (*real)(mpi_handle, mpi_handle, void *), mpi_handle info,
                           mpi_handle error_handler, void *session)
{
    bool is_real = early_context_enter_mpi(real);
    return early_context_leave_mpi(is_real, real(info, error_handler, session));
}

static int on_abort(int (*real)(mpi_handle, int), mpi_handle communicator, int status)
{
    refusal_explain();
    return real(communicator, status);
}

/* The real one takes no argument, and ignores this. */
static int on_finalize(int (*real)(word), word unused)
{
    int reminder = refusal_before_finalize(), result = real(unused);
    if (reminder >= 0)
        close(reminder);
    return result;
}

#define MPI_WRAPPERS(name, parameters, handler, arguments)   \
    WRAPPER(name, parameters, handler, arguments, MPI_ERROR) \
    WRAPPER(P##name, parameters, handler, arguments, MPI_ERROR)

MPI_WRAPPERS(MPI_Init, (int *argc, char ***argv), on_init, (argc, argv))
MPI_WRAPPERS(MPI_Init_thread, (int *argc, char ***argv, int required, int *provided),
             on_init_thread, (argc, argv, required, provided))
MPI_WRAPPERS(MPI_Session_init, (mpi_handle info, mpi_handle error_handler, void *session),
             on_session_init, (info, error_handler, session))

MPI_WRAPPERS(MPI_Abort, (mpi_handle communicator, int status), on_abort, (communicator, status))
MPI_WRAPPERS(MPI_Finalize, (word unused), on_finalize, (unused))

any_handler *mpi_handler(const char *name)
{
    name += name[0] == 'P';
    HANDLE(name, MPI_Init, on_init);
    HANDLE(name, MPI_Init_thread, on_init_thread);
    HANDLE(name, MPI_Session_init, on_session_init);
    HANDLE(name, MPI_Abort, on_abort);
    HANDLE(name, MPI_Finalize, on_finalize);
    return NULL;
}
