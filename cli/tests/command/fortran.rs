//! `vplan fortran`.

use crate::sandbox::*;

const PROGRAM: &str = "module kernels
contains
  subroutine smooth(next, now)
    real(8) :: next(:, :), now(:, :)
    do j = 2, size(now, 2) - 1
      do i = 2, size(now, 1) - 1
        next(i, j) = (now(i - 1, j) + now(i + 1, j) + now(i, j - 1) + now(i, j + 1)) / 4
      end do
    end do
  end subroutine
  subroutine multiply(n, c, a, b)
    real(8) :: c(n, n), a(n, n), b(n, n)
    do j = 1, n
      do k = 1, n
        c(:, j) = c(:, j) + a(:, k) * b(k, j)
      end do
    end do
  end subroutine
  integer function count_above(n, a, limit)
    real(8) :: a(n), limit
    count_above = count(a > limit)
  end function
end module
program main
  use kernels
  real(8) :: a(67, 67), b(67, 67) = 0, c(67, 67) = 0
  a = reshape([(mod(i * 7, 13), i = 1, 67 * 67)], [67, 67])
  call smooth(b, a)
  call multiply(67, c, a, b)
  print *, sum(b), sum(c), count_above(67 * 67, c, 2300d0)
end program
";

#[test]
fn a_program_prints_what_it_does_under_flang() {
    let sandbox = Sandbox::new(&[("k.f90", PROGRAM)]);
    sandbox.run("flang-22 -O0 k.f90").quietly();
    let expected = sandbox.run("./a.out").quietly();
    for flags in ["-O2", "-O3 -march=x86-64-v3 -flto"] {
        let fortran = format!("VPLAN_FLAGS='--remarks json --verify-each' vplan fortran {flags}");
        let said =
            sandbox.run(&format!("{fortran} -c k.f90")).exits(0) + &sandbox.run(&format!("{fortran} k.o")).exits(0);
        assert!(vectorized_functions(&said).len() >= 3, "{said}");
        assert_eq!(sandbox.run("./a.out").quietly(), expected, "{flags}");
    }
}
