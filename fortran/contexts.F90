! Contexts and plans, as in mgsolve.h. Trailing blanks of strings are dropped.
module mgsolve_contexts
  use mgsolve_c_calls
  implicit none
  private
  public :: mgsolve_context, mgsolve_plan, mgsolve_log_function, mgsolve_version, mgsolve_default_context, &
            mgsolve_context_create, mgsolve_context_create_shared, mgsolve_context_clear_cache, &
            mgsolve_context_destroy, mgsolve_context_set, mgsolve_context_load, mgsolve_context_message, &
            mgsolve_context_set_log, mgsolve_plan_create, mgsolve_plan_execute, mgsolve_plan_describe, &
            mgsolve_plan_destroy, mgsolve_run

  abstract interface
    ! May be called from the library's threads, several at once.
    subroutine mgsolve_log_function(level, line)
      integer, intent(in) :: level
      character(*), intent(in) :: line
    end subroutine
  end interface

  ! `handle` is the C pointer, for programs in both languages.
  type :: mgsolve_context
    type(c_ptr) :: handle = c_null_ptr
    logical, private :: is_default = .false.
  end type

  type :: mgsolve_plan
    type(c_ptr) :: handle = c_null_ptr
    type(c_ptr), private :: context = c_null_ptr
  end type

  interface mgsolve_plan_create
    module procedure plan_create_32, plan_create_64
  end interface

contains

  function mgsolve_version() result(version)
    character(:), allocatable :: version
    call copy_c_string(c_version(), version)
  end function

  ! The calling thread's own context, which serves the calls that are given none, and ends with the thread.
  type(mgsolve_context) function mgsolve_default_context()
    mgsolve_default_context = mgsolve_context(c_thread_context(), .true.)
  end function

  subroutine mgsolve_context_create(context, stat, errmsg)
    type(mgsolve_context), intent(out) :: context
#include "outcome.inc"
    call report(c_context_create(context%handle), 'out of memory', stat, errmsg)
  end subroutine

  subroutine mgsolve_context_create_shared(other, context, stat, errmsg)
    type(mgsolve_context), intent(in) :: other
    type(mgsolve_context), intent(out) :: context
#include "outcome.inc"
    if (c_associated(other%handle)) then
      call report(c_context_create_shared(other%handle, context%handle), 'out of memory', stat, errmsg)
    else
      call report_call(MGSOLVE_INVALID, c_null_ptr, stat, errmsg)
    end if
  end subroutine

  subroutine mgsolve_context_clear_cache(context)
    type(mgsolve_context), intent(in) :: context
    call c_context_clear_cache(context%handle)
  end subroutine

  subroutine mgsolve_context_destroy(context)
    type(mgsolve_context), intent(inout) :: context
    if (.not. context%is_default) call c_context_destroy(context%handle)
    context = mgsolve_context()
  end subroutine

  ! Without a value, restores the default.
  subroutine mgsolve_context_set(context, key, value, stat, errmsg)
    type(mgsolve_context), intent(in) :: context
    character(*), intent(in) :: key
    character(*), intent(in), optional :: value
#include "outcome.inc"
    character(kind=c_char), allocatable, target :: letters(:)
    type(c_ptr) :: address
    address = c_null_ptr
    if (present(value)) then
      allocate (letters, source=transfer(trim(value)//c_null_char, [c_null_char]))
      address = c_loc(letters)
    end if
    call report_call(c_context_set(context%handle, trim(key)//c_null_char, address), context%handle, stat, errmsg)
  end subroutine

  subroutine mgsolve_context_load(context, path, stat, errmsg)
    type(mgsolve_context), intent(in) :: context
    character(*), intent(in) :: path
#include "outcome.inc"
    call report_call(c_context_load(context%handle, trim(path)//c_null_char), context%handle, stat, errmsg)
  end subroutine

  function mgsolve_context_message(context) result(message)
    type(mgsolve_context), intent(in) :: context
    character(:), allocatable :: message
    call copy_c_string(c_context_message(context%handle), message)
  end function

  recursive subroutine pass_log_line(user, level, address) bind(c, name='')
    type(c_funptr), value :: user
    integer(c_int), value :: level
    type(c_ptr), value :: address
    procedure(mgsolve_log_function), pointer :: log
    character(:), allocatable :: line
    call c_f_procpointer(user, log)
    call copy_c_string(address, line)
    call log(int(level), line)
  end subroutine

  ! Without `log`, the lines are discarded.
  subroutine mgsolve_context_set_log(context, log, stat, errmsg)
    type(mgsolve_context), intent(in) :: context
    procedure(mgsolve_log_function), optional :: log
#include "outcome.inc"
    integer(c_int) :: code
    if (present(log)) then
      code = c_context_set_log(context%handle, c_funloc(pass_log_line), transfer(c_funloc(log), c_null_ptr))
    else
      code = c_context_set_log(context%handle, c_null_funptr, c_null_ptr)
    end if
    call report_call(code, context%handle, stat, errmsg)
  end subroutine

  subroutine plan_create_64(context, problem, count, plan, stat, errmsg)
    type(mgsolve_context), intent(in) :: context
    type(mgsolve_problem), intent(in) :: problem
    integer(c_int64_t), intent(in) :: count
    type(mgsolve_plan), intent(out) :: plan
#include "outcome.inc"
    type(c_ptr) :: handle
    integer(c_int) :: code
    code = c_plan_create(context%handle, sized_problem(problem), count, handle)
    if (code == MGSOLVE_SUCCESS) plan = mgsolve_plan(handle, context%handle)
    call report_call(code, context%handle, stat, errmsg)
  end subroutine

  subroutine plan_create_32(context, problem, count, plan, stat, errmsg)
    type(mgsolve_context), intent(in) :: context
    type(mgsolve_problem), intent(in) :: problem
    integer(c_int32_t), intent(in) :: count
    type(mgsolve_plan), intent(out) :: plan
#include "outcome.inc"
    call plan_create_64(context, problem, int(count, c_int64_t), plan, stat, errmsg)
  end subroutine

  subroutine mgsolve_plan_execute(plan, batch, stat, errmsg)
    type(mgsolve_plan), intent(in) :: plan
    type(mgsolve_batch), intent(in) :: batch
#include "outcome.inc"
    call report_call(c_plan_execute(plan%handle, sized_batch(batch)), plan%context, stat, errmsg)
  end subroutine

  function mgsolve_plan_describe(plan) result(line)
    type(mgsolve_plan), intent(in) :: plan
    character(:), allocatable :: line
    call copy_c_string(c_plan_describe(plan%handle), line)
  end function

  subroutine mgsolve_plan_destroy(plan)
    type(mgsolve_plan), intent(inout) :: plan
    call c_plan_destroy(plan%handle)
    plan = mgsolve_plan()
  end subroutine

  subroutine mgsolve_run(context, problem, batch, stat, errmsg)
    type(mgsolve_context), intent(in) :: context
    type(mgsolve_problem), intent(in) :: problem
    type(mgsolve_batch), intent(in) :: batch
#include "outcome.inc"
    call report_call(c_run(context%handle, sized_problem(problem), sized_batch(batch)), context%handle, stat, errmsg)
  end subroutine
end module
