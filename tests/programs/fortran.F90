! Starts MPI through the binding that -DMPIF_H, -DUSE_MPI or -DUSE_MPI_F08 names, then uses the GPU.
program fortran
#if defined(USE_MPI)
    use mpi
#elif defined(USE_MPI_F08)
    use mpi_f08
#endif
    use, intrinsic :: iso_c_binding
    implicit none
#if defined(MPIF_H)
    include 'mpif.h'
#endif
    interface
        integer(c_int) function cuda_malloc(memory, size) bind(c, name='cudaMalloc')
            import :: c_int, c_ptr, c_size_t
            type(c_ptr) :: memory
            integer(c_size_t), value :: size
        end function
    end interface
    type(c_ptr) :: memory
    integer :: error, level

    if (command_argument_count() > 0) then
        call MPI_Init_thread(MPI_THREAD_FUNNELED, level, error)
    else
        call MPI_Init(error)
    end if
    if (cuda_malloc(memory, 64_c_size_t) /= 0) print '(a)', 'refused cudaMalloc'
    call MPI_Finalize(error)
end program
