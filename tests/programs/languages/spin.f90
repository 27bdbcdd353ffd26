module worker
contains
  subroutine step()
    do
    end do
  end subroutine
end module

program spin
  use worker
  write (*, '(a)') 'ready'
  flush (6)
  call step()
end program
