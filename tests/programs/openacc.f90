! Picks its device before MPI_Init, and sums 0..999 there. GCC's runtime makes a context of its own,
! so a primary context that is active would be a second one.
program offloaded
    use openacc
    use, intrinsic :: iso_c_binding
    implicit none
    include 'mpif.h'
    interface
        integer(c_int) function primary_state(device, flags, active) &
            bind(c, name='cuDevicePrimaryCtxGetState')
            import :: c_int
            integer(c_int), value :: device
            integer(c_int) :: flags, active
        end function
    end interface
    integer :: i, part, whole, error, flags, active
    logical :: on_gpu

    call acc_set_device_num(0, acc_device_nvidia)
    call MPI_Init(error)
    part = 0
    !$acc parallel loop reduction(+:part)
    do i = 0, 999
        part = part + i
    end do
    !$acc serial copyout(on_gpu)
    on_gpu = acc_on_device(acc_device_nvidia)
    !$acc end serial
    call MPI_Allreduce(part, whole, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    error = primary_state(0, flags, active)
    print '(a,i0,a,l1,a,l1)', 'sum ', whole, ', on a GPU ', on_gpu, ', primary context ', active /= 0
    call MPI_Finalize(error)
end program
