! Where an array's entries lie, whatever its type, and packed copies of sections. Not for users.
! The CONTIGUOUS attribute would be shorter, but gfortran does not make its copy for an ASSOCIATE name, and crashes
! in making it for an absent argument.
module mgsolve_views
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: array_view, pack_view, unpack_view, view_float32, view_float64, view_complex64, view_complex128, view_int32

  integer, parameter :: long = c_int64_t

  type :: array_view
    logical :: given = .false.
    integer :: rank = 0
    integer(long) :: extents(15) = 1, entry_bytes = 0
    integer(c_intptr_t) :: first = 0, steps(3) = 0  ! an address, and bytes
    type(c_ptr) :: packed = c_null_ptr              ! null for a section that has no copy yet
  end type

contains

#define VIEW view_float32
#define ENTRY real(c_float)
#include "view.inc"
#define VIEW view_float64
#define ENTRY real(c_double)
#include "view.inc"
#define VIEW view_complex64
#define ENTRY complex(c_float)
#include "view.inc"
#define VIEW view_complex128
#define ENTRY complex(c_double)
#include "view.inc"
#define VIEW view_int32
#define ENTRY integer(c_int32_t)
#include "view.inc"

  ! `places` has the address of the first entry, and of its neighbour along each axis.
  subroutine set_places(view, places)
    type(array_view), intent(inout) :: view
    type(c_ptr), intent(in) :: places(0:)
    integer :: axis
    view%first = transfer(places(0), view%first)
    do axis = 1, view%rank
      view%steps(axis) = transfer(places(axis), view%first) - view%first
      if (view%extents(axis) > 1 .and. view%steps(axis) /= view%entry_bytes*product(view%extents(:axis - 1))) &
        view%packed = c_null_ptr
    end do
  end subroutine

  subroutine pack_view(view, copy)
    type(array_view), intent(inout) :: view
    integer(c_int32_t), allocatable, target, intent(out) :: copy(:)
    allocate (copy(product(view%extents)*view%entry_bytes/4))
    call move_entries(view, copy, .true.)
    view%packed = c_loc(copy)
  end subroutine

  subroutine unpack_view(view, copy)
    type(array_view), intent(in) :: view
    integer(c_int32_t), intent(inout) :: copy(:)
    call move_entries(view, copy, .false.)
  end subroutine

  subroutine move_entries(view, copy, packs)
    type(array_view), intent(in) :: view
    integer(c_int32_t), intent(inout) :: copy(:)
    logical, intent(in) :: packs
    integer(c_int32_t), pointer, contiguous :: run(:)
    integer(long) :: i, j, k, length, words, done
    length = merge(view%extents(1), 1_long, view%steps(1) == view%entry_bytes)
    words = length*view%entry_bytes/4
    done = 0
    do k = 0, view%extents(3) - 1
      do j = 0, view%extents(2) - 1
        do i = 0, view%extents(1) - 1, length
          call c_f_pointer(transfer(view%first + sum([i, j, k]*view%steps), c_null_ptr), run, [words])
          if (packs) copy(done + 1:done + words) = run
          if (.not. packs) run = copy(done + 1:done + words)
          done = done + words
        end do
      end do
    end do
  end subroutine
end module
