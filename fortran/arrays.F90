! Checks the shapes of Fortran arrays, and runs an operation on them. It never touches an entry, so the arrays may
! be on a GPU. Not for users.
module mgsolve_arrays
  use mgsolve_c_calls
  use mgsolve_contexts
  implicit none
  private
  public :: operate

  integer, parameter :: long = c_int64_t

  type :: batch_shape
    integer(long) :: count = 0
    logical :: batch_first = .false.
    logical :: flat = .false.            ! mixed sizes: the extents are then totals over the batch
    character(200) :: complaint = ''     ! the first one
  end type

contains

  ! Every array must be contiguous. The caller's dummy arguments see to that, and to the types.
  subroutine operate(operation, dtype, a, x, status, batch_first, stream, context, stat, errmsg, b, pivots, gamma, &
                     damp, residual_norms, sizes, triangle)
    integer(c_int), intent(in) :: operation, dtype
    type(*), target :: a(..), x(..)
    type(*), target, optional :: b(..), pivots(..), gamma(..), damp(..), residual_norms(..)
    integer(c_int32_t), intent(in), contiguous, target, optional :: sizes(:)
    integer, intent(in), optional :: triangle
#include "options.inc"
    type(batch_shape) :: whole
    type(mgsolve_problem) :: problem
    type(mgsolve_batch) :: batch
    integer(long) :: rows, n
    integer(long), allocatable :: matrix(:), columns(:)

    whole%count = size(status, kind=long)
    whole%flat = present(sizes)
    if (present(batch_first)) whole%batch_first = batch_first
    problem = mgsolve_problem(operation=operation, dtype=dtype)
    allocate (columns(0))
    if (present(sizes)) then
      if (size(sizes, kind=long) /= whole%count) call complain(whole, 'sizes and status differ in length')
      if (whole%batch_first) call complain(whole, 'mixed sizes lie end to end, so batch_first cannot be true')
      if (any(sizes < 0)) call complain(whole, 'sizes has a negative entry')
      n = sum(int(sizes, long))
      rows = n
      matrix = [sum(int(sizes, long)**2)]
      problem%sizes = c_loc(sizes)
      if (present(b)) columns = [max(1_long, size(b, kind=long)/max(1_long, n))]
    else
      if (rank(a) /= 2 .and. rank(a) /= 3) call complain(whole, 'a must have three dimensions, or two if shared')
      n = extent(whole, shape(a, long), 2)
      rows = n
      if (operation == MGSOLVE_OP_LEAST_SQUARES) rows = extent(whole, shape(a, long), 1)
      if (operation == MGSOLVE_OP_LEAST_SQUARES) problem%m = rows
      matrix = [rows, n]
      problem%n = n
      if (present(b)) then
        if (rank(b) == 3) columns = [extent(whole, shape(b, long), 2)]
      end if
    end if

    batch%a = input(whole, 'a', a, matrix)
    if (present(b)) then
      problem%nrhs = product(columns)
      batch%b = input(whole, 'b', b, [rows, columns])
    end if
    select case (operation)
    case (MGSOLVE_OP_INVERSE, MGSOLVE_OP_LU_FACTOR, MGSOLVE_OP_CHOLESKY_FACTOR)
      batch%x = output(whole, 'x', x, matrix)
    case (MGSOLVE_OP_LOGDET, MGSOLVE_OP_CHOLESKY_LOGDET)
      batch%x = output(whole, 'x', x, [2_long])
    case (MGSOLVE_OP_RCOND, MGSOLVE_OP_DET)
      batch%x = output(whole, 'x', x, [integer(long) ::])
    case default
      batch%x = output(whole, 'x', x, [n, columns])
    end select
    if (present(pivots)) batch%pivots = output(whole, 'pivots', pivots, [n])

    whole%flat = .false.
    if (present(gamma)) then
      problem%extras = problem%extras + MGSOLVE_WITH_GAMMA
      batch%gamma = input(whole, 'gamma', gamma, [integer(long) ::])
    end if
    if (present(damp)) then
      problem%extras = problem%extras + MGSOLVE_WITH_DAMP
      batch%damp = input(whole, 'damp', damp, [integer(long) ::])
    end if
    if (present(residual_norms)) then
      problem%extras = problem%extras + MGSOLVE_WITH_RESIDUAL_NORMS
      batch%residual_norms = output(whole, 'residual_norms', residual_norms, columns)
    end if
    if (present(triangle)) problem%triangle = triangle
    if (present(stream)) then
      problem%memory = MGSOLVE_DEVICE
      batch%stream = stream
    end if
    batch%count = whole%count
    batch%status = c_loc(status)

    if (whole%complaint /= '') then
      call report(MGSOLVE_INVALID, whole%complaint, stat, errmsg)
    else if (whole%count == 0) then
      call report(MGSOLVE_SUCCESS, '', stat)
    else if (present(context)) then
      call mgsolve_run(context, problem, batch, stat, errmsg)
    else
      call mgsolve_run(mgsolve_default_context(), problem, batch, stat, errmsg)
    end if
  end subroutine

  subroutine complain(whole, complaint)
    type(batch_shape), intent(inout) :: whole
    character(*), intent(in) :: complaint
    if (whole%complaint == '') whole%complaint = complaint
  end subroutine

  ! The rows (axis 1) or columns (axis 2) of an array of matrices, or of one matrix.
  integer(long) function extent(whole, extents, axis)
    type(batch_shape), intent(in) :: whole
    integer(long), intent(in) :: extents(:)
    integer, intent(in) :: axis
    extent = 0
    if (size(extents) == 2) extent = extents(axis)
    if (size(extents) == 3) extent = extents(axis + merge(1, 0, whole%batch_first))
  end function

  logical function same(these, those)
    integer(long), intent(in) :: these(:), those(:)
    same = size(these) == size(those)
    if (same) same = all(these == those)
  end function

  ! `each` is the shape of one system's part. An input of just that shape serves every system.
  type(mgsolve_input) function input(whole, name, array, each)
    type(batch_shape), intent(inout) :: whole
    character(*), intent(in) :: name
    type(*), target :: array(..)
    integer(long), intent(in) :: each(:)
    type(mgsolve_output) :: place
    if (.not. whole%flat .and. same(shape(array, long), each)) then
      input = mgsolve_input(data=c_loc(array), stride=MGSOLVE_SHARED)
    else
      place = output(whole, name, array, each)
      input = mgsolve_input(data=place%data, ld=place%ld, stride=place%stride, inc=place%inc)
    end if
  end function

  type(mgsolve_output) function output(whole, name, array, each)
    type(batch_shape), intent(inout) :: whole
    character(*), intent(in) :: name
    type(*), target :: array(..)
    integer(long), intent(in) :: each(:)
    integer(long) :: wanted(size(each) + 1)
    character(80) :: got, needed

    wanted = merge([whole%count, each], [each, whole%count], whole%batch_first)
    if (whole%flat .and. size(array, kind=long) /= product(each)) then
      write (got, '(i0)') size(array, kind=long)
      write (needed, '(i0)') product(each)
      call complain(whole, name//' has '//trim(got)//' entries, but sizes needs '//needed)
    else if (.not. whole%flat .and. .not. same(shape(array, long), wanted)) then
      got = ''
      if (rank(array) <= 3) write (got, '(*(i0, :, ", "))') shape(array, long)
      if (rank(array) > 3) got = 'over three dimensions'
      write (needed, '(*(i0, :, ", "))') wanted
      call complain(whole, name//' has shape ('//trim(got)//'), but needs ('//trim(needed)//'), with size(status) '// &
                    trim(merge('first', 'last ', whole%batch_first))//', as batch_first says')
    end if
    output = mgsolve_output(data=c_loc(array))
    if (whole%batch_first .and. whole%count > 1 .and. size(each) > 0) then
      output%stride = 1
      output%inc = whole%count
      if (size(each) == 2) output%ld = each(1)*whole%count
    end if
  end function
end module
