  ! The view of an array of one type. It touches no entry, so the array may be on a GPU.
  type(array_view) function VIEW(array) result(view)
    ENTRY, target, optional :: array(..)
    integer(long) :: next(3)
    if (.not. present(array)) return
    view = array_view(.true., rank(array), entry_bytes=storage_size(array)/8, packed=c_loc(array))
    view%extents(:view%rank) = shape(array, long)
    if (any(view%extents < 1)) return
    next = min(view%extents(:3), 2_long)
    select rank (array)
    rank (1)
      call set_places(view, [c_loc(array(1)), c_loc(array(next(1)))])
    rank (2)
      call set_places(view, [c_loc(array(1, 1)), c_loc(array(next(1), 1)), c_loc(array(1, next(2)))])
    rank (3)
      call set_places(view, [c_loc(array(1, 1, 1)), c_loc(array(next(1), 1, 1)), c_loc(array(1, next(2), 1)), &
                             c_loc(array(1, 1, next(3)))])
    end select
  end function
#undef VIEW
#undef ENTRY
