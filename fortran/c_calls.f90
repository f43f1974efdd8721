! The C functions, and what turns their strings and codes into Fortran's. Not for users.
module mgsolve_c_calls
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use mgsolve_binding
  implicit none

  interface
    type(c_ptr) function c_version() bind(c, name='mgsolve_version')
      import
    end function
    integer(c_int) function c_context_create(context) bind(c, name='mgsolve_context_create')
      import
      type(c_ptr), intent(out) :: context
    end function
    integer(c_int) function c_context_create_shared(other, context) bind(c, name='mgsolve_context_create_shared')
      import
      type(c_ptr), value :: other
      type(c_ptr), intent(out) :: context
    end function
    subroutine c_context_clear_cache(context) bind(c, name='mgsolve_context_clear_cache')
      import
      type(c_ptr), value :: context
    end subroutine
    subroutine c_context_destroy(context) bind(c, name='mgsolve_context_destroy')
      import
      type(c_ptr), value :: context
    end subroutine
    integer(c_int) function c_context_set(context, key, value) bind(c, name='mgsolve_context_set')
      import
      type(c_ptr), value :: context, value
      character(kind=c_char), intent(in) :: key(*)
    end function
    integer(c_int) function c_context_load(context, path) bind(c, name='mgsolve_context_load')
      import
      type(c_ptr), value :: context
      character(kind=c_char), intent(in) :: path(*)
    end function
    type(c_ptr) function c_context_message(context) bind(c, name='mgsolve_context_message')
      import
      type(c_ptr), value :: context
    end function
    integer(c_int) function c_context_set_log(context, log, user) bind(c, name='mgsolve_context_set_log')
      import
      type(c_ptr), value :: context, user
      type(c_funptr), value :: log
    end function
    integer(c_int) function c_plan_create(context, problem, count, plan) bind(c, name='mgsolve_plan_create')
      import
      type(c_ptr), value :: context
      type(mgsolve_problem), intent(in) :: problem
      integer(c_int64_t), value :: count
      type(c_ptr), intent(out) :: plan
    end function
    integer(c_int) function c_plan_execute(plan, batch) bind(c, name='mgsolve_plan_execute')
      import
      type(c_ptr), value :: plan
      type(mgsolve_batch), intent(in) :: batch
    end function
    type(c_ptr) function c_plan_describe(plan) bind(c, name='mgsolve_plan_describe')
      import
      type(c_ptr), value :: plan
    end function
    subroutine c_plan_destroy(plan) bind(c, name='mgsolve_plan_destroy')
      import
      type(c_ptr), value :: plan
    end subroutine
    integer(c_int) function c_run(context, problem, batch) bind(c, name='mgsolve_run')
      import
      type(c_ptr), value :: context
      type(mgsolve_problem), intent(in) :: problem
      type(mgsolve_batch), intent(in) :: batch
    end function
    type(c_ptr) function c_thread_context() bind(c, name='mgs_fortran_thread_context')
      import
    end function
    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! A subroutine, since gfortran keeps the length of a function's result in a static variable.
  subroutine copy_c_string(address, string)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: string
    character(kind=c_char), pointer :: letters(:)
    integer :: i, length
    length = 0
    if (c_associated(address)) length = int(c_strlen(address))
    allocate (character(length) :: string)
    if (length > 0) call c_f_pointer(address, letters, [length])
    do i = 1, length
      string(i:i) = letters(i)
    end do
  end subroutine

  ! As for ALLOCATE, a failure ends the program unless the caller has asked for `stat`.
  subroutine report(code, message, stat, errmsg)
    integer(c_int), intent(in) :: code
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (present(stat)) stat = code
    if (code == MGSOLVE_SUCCESS) return
    if (present(errmsg)) errmsg = message
    if (present(stat)) return
    write (error_unit, '(2a)') 'mgsolve: ', trim(message)
    flush (error_unit)
    if (code == MGSOLVE_INVALID) error stop MGSOLVE_INVALID
    error stop MGSOLVE_FAILED
  end subroutine

  subroutine report_call(code, context, stat, errmsg)
    integer(c_int), intent(in) :: code
    type(c_ptr), intent(in) :: context
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message
    if (code == MGSOLVE_SUCCESS) then
      call report(code, '', stat)
    else if (c_associated(context)) then
      call copy_c_string(c_context_message(context), message)
      call report(code, message, stat, errmsg)
    else
      call report(code, 'the context or plan has not been created, or was destroyed', stat, errmsg)
    end if
  end subroutine

  type(mgsolve_problem) function sized_problem(problem)
    type(mgsolve_problem), intent(in) :: problem
    sized_problem = problem
    sized_problem%size = c_sizeof(problem)
  end function

  type(mgsolve_batch) function sized_batch(batch)
    type(mgsolve_batch), intent(in) :: batch
    sized_batch = batch
    sized_batch%size = c_sizeof(batch)
  end function
end module
