"""Special functions whose SymPy forms are missing, or would be slow or lose digits."""

from typing import Any

import sympy

from symde.language.limits import Refusal

MAX_DEGREE = 200
# Written out, a polynomial is quick to read. Above this degree, its terms would cancel.
WRITTEN_OUT = 8


class Orthogonal(sympy.Function):
    """A polynomial of (degree, x), which kernels evaluate by its recurrence."""

    @classmethod
    def eval(cls, degree: sympy.Expr, x: sympy.Expr) -> sympy.Expr | None:
        if not degree.is_Integer or not 0 <= degree <= MAX_DEGREE:
            # In the body of a function, it gets its value at the call.
            if degree.is_Dummy:
                return None
            raise Refusal(f"The degree of {cls.__name__} is a whole number, 0 to {MAX_DEGREE}.")
        if degree > WRITTEN_OUT and not x.is_number:
            return None
        s = sympy.Dummy()
        return getattr(sympy, cls.__name__)(degree, s).xreplace({s: x})

    def _eval_is_real(self) -> bool | None:
        return self.args[1].is_real or None


class legendre(Orthogonal):
    def fdiff(self, argindex: int = 2) -> sympy.Expr:
        n, x = self.args
        return sympy.Add(*((2 * k + 1) * legendre(k, x) for k in range(n - 1, -1, -2)))


class hermite(Orthogonal):
    def fdiff(self, argindex: int = 2) -> sympy.Expr:
        n, x = self.args
        return 2 * n * hermite(n - 1, x)


class laguerre(Orthogonal):
    def fdiff(self, argindex: int = 2) -> sympy.Expr:
        n, x = self.args
        return -sympy.Add(*(laguerre(k, x) for k in range(n)))


def expint(order: sympy.Expr, x: sympy.Expr) -> Any:
    if not (order.is_Integer and 0 <= order <= MAX_DEGREE):
        raise Refusal(f"The order of expint is a whole number, 0 to {MAX_DEGREE}.")
    return sympy.expint(order, x)


def rounded(x: sympy.Expr) -> sympy.Expr:
    """To the nearest whole number, and from a half to the even one."""
    return sympy.floor((2 * x + 1) / 4) - sympy.floor((1 - 2 * x) / 4)
