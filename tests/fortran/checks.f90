module checks
  implicit none
contains
  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    print '(2a)', 'FAILED: ', what
    error stop 1
  end subroutine

  subroutine expect_refusal(stat, message, part)
    integer, intent(in) :: stat
    character(*), intent(in) :: message, part
    call expect(stat == 2 .and. index(message, part) > 0, 'wanted "'//part//'", got "'//trim(message)//'"')
  end subroutine
end module
