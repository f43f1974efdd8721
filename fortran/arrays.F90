! Checks the shapes of Fortran arrays, and runs an operation on them. Not for users.
module mgsolve_arrays
  use mgsolve_c_calls
  use mgsolve_contexts
  use mgsolve_views
  implicit none
  private
  public :: operate

  integer, parameter :: long = c_int64_t

  type :: packed_section
    type(array_view) :: view
    integer(c_int32_t), allocatable :: copy(:)
    logical :: is_written
  end type

  type :: batch_shape
    integer(long) :: count = 0
    logical :: batch_first = .false.
    logical :: flat = .false.            ! mixed sizes: the extents are then totals over the batch
    logical :: on_gpu = .false.
    character(200) :: complaint = ''     ! the first one
    type(packed_section) :: sections(6)
    integer :: section_count = 0
  end type

contains

  ! The caller's dummy arguments see to the types.
  subroutine operate(operation, dtype, a, x, status, batch_first, stream, context, stat, errmsg, b, pivots, gamma, &
                     damp, residual_norms, sizes, triangle)
    integer(c_int), intent(in) :: operation, dtype
    type(array_view), intent(in) :: a, x, status
    type(array_view), intent(in), optional :: b, pivots, gamma, damp, residual_norms
    integer(c_int32_t), intent(in), optional :: sizes(:)
    integer, intent(in), optional :: triangle
#include "options.inc"
    type(batch_shape), target :: whole
    integer(c_int32_t), allocatable, target :: packed_sizes(:)
    type(mgsolve_input) :: stored_pivots
    integer :: i
    type(mgsolve_problem) :: problem
    type(mgsolve_batch) :: batch
    integer(long) :: rows, n
    integer(long), allocatable :: matrix(:), columns(:)

    whole%count = status%extents(1)
    whole%on_gpu = present(stream)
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
      allocate (packed_sizes, source=sizes)
      problem%sizes = c_loc(packed_sizes)
      if (present(b)) columns = [max(1_long, product(b%extents)/max(1_long, n))]
    else
      if (a%rank /= 2 .and. a%rank /= 3) call complain(whole, 'a must have three dimensions, or two if shared')
      n = extent(whole, a%extents(:a%rank), 2)
      rows = n
      if (operation == MGSOLVE_OP_LEAST_SQUARES) rows = extent(whole, a%extents(:a%rank), 1)
      if (operation == MGSOLVE_OP_LEAST_SQUARES) problem%m = rows
      matrix = [rows, n]
      problem%n = n
      if (present(b)) then
        if (b%rank == 3) columns = [extent(whole, b%extents(:b%rank), 2)]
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
    if (operation == MGSOLVE_OP_LU_FACTOR) then
      batch%pivots = output(whole, 'pivots', pivots, [n])
    else if (present(pivots)) then
      stored_pivots = input(whole, 'pivots', pivots, [n])
      batch%pivots = transfer(stored_pivots, batch%pivots)
    end if

    whole%flat = .false.
    if (is_given(gamma)) then
      problem%extras = problem%extras + MGSOLVE_WITH_GAMMA
      batch%gamma = input(whole, 'gamma', gamma, [integer(long) ::])
    end if
    if (is_given(damp)) then
      problem%extras = problem%extras + MGSOLVE_WITH_DAMP
      batch%damp = input(whole, 'damp', damp, [integer(long) ::])
    end if
    if (is_given(residual_norms)) then
      problem%extras = problem%extras + MGSOLVE_WITH_RESIDUAL_NORMS
      batch%residual_norms = output(whole, 'residual_norms', residual_norms, columns)
    end if
    if (present(triangle)) problem%triangle = triangle
    if (present(stream)) then
      problem%memory = MGSOLVE_DEVICE
      batch%stream = stream
    end if
    batch%count = whole%count
    batch%status = packed(whole, 'status', status, .true.)

    if (whole%complaint /= '') then
      call report(MGSOLVE_INVALID, whole%complaint, stat, errmsg)
    else if (whole%count == 0) then
      call report(MGSOLVE_SUCCESS, '', stat)
    else if (present(context)) then
      call mgsolve_run(context, problem, batch, stat, errmsg)
    else
      call mgsolve_run(mgsolve_default_context(), problem, batch, stat, errmsg)
    end if
    do i = 1, whole%section_count
      if (whole%sections(i)%is_written) call unpack_view(whole%sections(i)%view, whole%sections(i)%copy)
    end do
  end subroutine

  logical function is_given(array)
    type(array_view), intent(in), optional :: array
    is_given = present(array)
    if (is_given) is_given = array%given
  end function

  ! The array's address, or that of a copy if it is a section with gaps.
  type(c_ptr) function packed(whole, name, array, is_written)
    type(batch_shape), intent(inout), target :: whole
    character(*), intent(in) :: name
    type(array_view), intent(in) :: array
    logical, intent(in) :: is_written
    type(packed_section), pointer :: section
    packed = array%packed
    if (array%rank > 3) call complain(whole, name//' has over three dimensions')
    if (c_associated(packed) .or. array%first == 0) return
    if (whole%on_gpu) call complain(whole, name//' is not contiguous, as an array on a GPU must be')
    if (whole%complaint /= '') return
    whole%section_count = whole%section_count + 1
    section => whole%sections(whole%section_count)
    section%view = array
    section%is_written = is_written
    call pack_view(section%view, section%copy)
    packed = section%view%packed
  end function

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
    type(batch_shape), intent(inout), target :: whole
    character(*), intent(in) :: name
    type(array_view), intent(in) :: array
    integer(long), intent(in) :: each(:)
    type(mgsolve_output) :: place
    if (.not. whole%flat .and. same(array%extents(:array%rank), each)) then
      input = mgsolve_input(data=packed(whole, name, array, .false.), stride=MGSOLVE_SHARED)
    else
      place = each_own(whole, name, array, each, .false.)
      input = mgsolve_input(data=place%data, ld=place%ld, stride=place%stride, inc=place%inc)
    end if
  end function

  type(mgsolve_output) function output(whole, name, array, each)
    type(batch_shape), intent(inout), target :: whole
    character(*), intent(in) :: name
    type(array_view), intent(in) :: array
    integer(long), intent(in) :: each(:)
    output = each_own(whole, name, array, each, .true.)
  end function

  ! An array in which each system has a part of its own.
  type(mgsolve_output) function each_own(whole, name, array, each, is_written) result(output)
    type(batch_shape), intent(inout), target :: whole
    character(*), intent(in) :: name
    type(array_view), intent(in) :: array
    integer(long), intent(in) :: each(:)
    logical, intent(in) :: is_written
    integer(long) :: wanted(size(each) + 1)
    character(80) :: got, needed

    wanted = merge([whole%count, each], [each, whole%count], whole%batch_first)
    if (whole%flat .and. product(array%extents) /= product(each)) then
      write (got, '(i0)') product(array%extents)
      write (needed, '(i0)') product(each)
      call complain(whole, name//' has '//trim(got)//' entries, but sizes needs '//needed)
    else if (.not. whole%flat .and. .not. same(array%extents(:array%rank), wanted)) then
      got = ''
      if (array%rank <= 3) write (got, '(*(i0, :, ", "))') array%extents(:array%rank)
      if (array%rank > 3) got = 'over three dimensions'
      write (needed, '(*(i0, :, ", "))') wanted
      call complain(whole, name//' has shape ('//trim(got)//'), but needs ('//trim(needed)//'), with size(status) '// &
                    trim(merge('first', 'last ', whole%batch_first))//', as batch_first says')
    end if
    output = mgsolve_output(data=packed(whole, name, array, is_written))
    if (whole%batch_first .and. whole%count > 1 .and. size(each) > 0) then
      output%stride = 1
      output%inc = whole%count
      if (size(each) == 2) output%ld = each(1)*whole%count
    end if
  end function
end module
