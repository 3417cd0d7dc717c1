"""Arithmetic on numbers, vectors and matrices. A matrix is a tuple of its rows."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import sympy

from symde.language.limits import MAX_ENTRIES, MAX_INVERTED, TOO_MANY_ENTRIES, Refusal
from symde.language.nodes import Value, find
from symde.language.tree import Dimensions

Quantity: TypeAlias = sympy.Expr | tuple[Any, ...]


def shape_of(quantity: Quantity) -> Dimensions:
    if not isinstance(quantity, tuple):
        return ()
    return (len(quantity), *shape_of(quantity[0])) if quantity else (0,)


def named(shape: Dimensions) -> str:
    if len(shape) == 2:
        return f"a {shape[0]} by {shape[1]} matrix"
    return f"a vector of {shape[0]} components" if shape else "a number"


def mismatch(what: str, left: Quantity, right: Quantity, advice: str = "") -> Refusal:
    one, other = named(shape_of(left)), named(shape_of(right))
    return Refusal(f"The shapes do not fit: this {what} {one} and {other}. {advice}".strip())


def each(function: Callable[[Any], Any], quantity: Quantity) -> Quantity:
    if isinstance(quantity, tuple):
        return tuple(each(function, part) for part in quantity)
    return function(quantity)


def flat(quantity: Quantity) -> list[Any]:
    if isinstance(quantity, tuple):
        return [entry for part in quantity for entry in flat(part)]
    return [quantity]


def squeezed(quantity: Quantity) -> Quantity:
    """One component is a number, as the gradient in one dimension is."""
    if isinstance(quantity, tuple) and len(entries := flat(quantity)) == 1:
        return entries[0]
    return quantity


def scalar(quantity: Quantity) -> sympy.Expr:
    if isinstance(quantity := squeezed(quantity), tuple):
        shape = shape_of(quantity)
        advice = "trace(A) or A[1, 2]" if shape[1:] else "dot(a, b), div(a), |a| or a[1]"
        raise Refusal(f"This is {named(shape)}, where a number is needed. Use {advice}.")
    return quantity


def vector(quantity: Quantity, length: int) -> tuple[Any, ...]:
    components = quantity if isinstance(quantity, tuple) else (quantity,)
    if shape_of(components) != (length,):
        raise Refusal(
            f"This needs a vector of {length} components, such as grad(u), "
            f"and has {named(shape_of(quantity))}."
        )
    return components


def stacked(parts: Sequence[Quantity]) -> Quantity:
    rows = tuple(map(squeezed, parts))
    for row in rows:
        if shape_of(row) != shape_of(rows[0]):
            raise mismatch("lists", rows[0], row)
    if len(shape_of(rows)) > 2:
        raise Refusal("This has three indices. Only vectors and matrices are supported.")
    return rows


def filled(shape: Dimensions, entry: Any) -> Quantity:
    return (filled(shape[1:], entry),) * shape[0] if shape else entry


def alike(parts: Sequence[Quantity], what: str) -> list[Quantity]:
    """All in one shape. A zero takes that of the others."""
    parts = [*map(squeezed, parts)]
    first = next((part for part in parts if isinstance(part, tuple)), None)
    if first is None:
        return parts
    shape = shape_of(first)
    for part in parts:
        if part != 0 and shape_of(part) != shape:
            raise mismatch(what, *((part, first) if part is parts[0] else (first, part)))
    return [filled(shape, part) if part == 0 else part for part in parts]


def zipped(function: Callable[..., Any], parts: Sequence[Quantity]) -> Quantity:
    """Entry by entry, for parts of one shape."""
    if parts and isinstance(parts[0], tuple):
        return tuple(zipped(function, column) for column in zip(*parts, strict=True))
    return function(*parts)


def add(terms: Sequence[Quantity]) -> Quantity:
    return zipped(sympy.Add, alike(terms, "adds"))


def multiply(factors: Sequence[Quantity], signs: Sequence[str] = ()) -> Quantity:
    """`signs` holds "dot" or "cross" for each factor that follows such a sign."""
    factors = [*map(squeezed, factors)]
    numbers = [own for own in factors if not isinstance(own, tuple)]
    if len(numbers) == len(factors):
        return sympy.Mul(*numbers)
    product: Any = None
    sign = last = ""
    for index, factor in enumerate(factors):
        sign = (signs[index] if signs else "") or sign
        if isinstance(factor, tuple):
            if isinstance(product, tuple):
                if sign == last == "cross":
                    raise two_ways("(a×b)×c", "a×(b×c)")
                last = sign
                product = {"dot": dot, "cross": cross}.get(sign, _times)(product, factor)
            else:
                _check_scaling(sign, factor, factors)
                product = factor if product is None else multiply([product, factor])
            sign = ""
    _check_scaling(sign, product, factors)
    return each(lambda entry: sympy.Mul(*numbers, entry), product)


def two_ways(one: str, other: str) -> Refusal:
    return Refusal(
        f"This could be read two ways: as {one} or as {other}. Write the one that you mean."
    )


def _values(quantity: Quantity) -> list[Value]:
    return [own for entry in flat(quantity) for own in find(entry, Value)]


def _check_scaling(sign: str, scaled: Quantity, factors: Sequence[Quantity]) -> None:
    """Beside an unknown vector in the plane, the number in `w×u` may be a vector across it."""
    if sign != "cross" or shape_of(scaled) != (2,):
        return
    if any("[" in own.name for factor in factors for own in _values(factor)):
        raise two_ways("the multiple a*b", "cross(a, b), where the number lies across the plane")


def _may_be_gradient(matrix: Any) -> bool:
    """Whether it holds derivatives of unknowns, and differs from its transpose."""
    if len(shape := shape_of(matrix)) != 2 or shape[0] != shape[1]:
        return False
    entries = [*flat(matrix)]
    if not any(any(own.orders) for own in _values(matrix)) and not any(
        own.has(sympy.Derivative) for own in entries
    ):
        return False
    pairs = zip(entries, flat(transpose(matrix)), strict=True)
    return any(sympy.expand(a - b) != 0 for a, b in pairs)


def _times(left: Any, right: Any) -> Quantity:
    one, other = shape_of(left), shape_of(right)
    if len(one) == 2:
        return squeezed(_contracted(left, right, "multiplies"))
    if other[0] == 1:
        return outer(left, right[0])
    advice = "Write dot(a, b), cross(a, b) or outer(a, b)."
    raise mismatch("multiplies", left, right, "Write a^T*A." if other[1:] else advice)


def _contracted(left: Any, right: Any, what: str) -> Quantity:
    if not left or not right or shape_of(left)[-1] != len(right):
        raise mismatch(what, left, right)
    if isinstance(left[0], tuple):
        return tuple(_contracted(row, right, what) for row in left)
    columns = transpose(right) if isinstance(right[0], tuple) else None
    if columns:
        return tuple(_contracted(left, column, what) for column in columns)
    return sympy.Add(*(a * b for a, b in zip(left, right, strict=True) if a != 0))


def dot(left: Quantity, right: Quantity) -> Quantity:
    """Over the last index of the one and the first of the other."""
    left, right = squeezed(left), squeezed(right)
    if isinstance(left, tuple) != isinstance(right, tuple):
        raise mismatch("is the dot product of", left, right)
    if not isinstance(left, tuple):
        return left * right
    if len(shape_of(left)) == 1 and _may_be_gradient(right):
        raise two_ways("G*a, which for a gradient G is the derivative along a,", "transpose(G)*a")
    return squeezed(_contracted(left, right, "is the dot product of"))


def length(quantity: Quantity) -> sympy.Expr:
    if not isinstance(quantity, tuple):
        return sympy.Abs(quantity)
    if len(shape_of(quantity)) > 1:
        raise two_ways("det(A)", "sqrt(trace(A^T*A))")
    sizes = (sympy.Abs(own) if _is_complex(own) else own for own in quantity)
    return sympy.sqrt(sympy.Add(*(own * own for own in sizes)))


def _is_complex(entry: sympy.Expr) -> bool:
    return entry.has(sympy.I) or any(not own.is_real for own in find(entry, Value))


def cross(left: Any, right: Any) -> Quantity:
    """In the plane, a number stands for a vector across it."""
    match shape_of(left), shape_of(right):
        case (3,), (3,):
            return tuple(left[i - 2] * right[i - 1] - left[i - 1] * right[i - 2] for i in range(3))
        case (2,), (2,):
            return left[0] * right[1] - left[1] * right[0]
        case (), (2,):
            return -left * right[1], left * right[0]
        case (2,), ():
            return left[1] * right, -left[0] * right
    raise mismatch("is the cross product of", left, right, "It takes two or three components.")


def outer(left: Any, right: Any) -> Quantity:
    if len(shape_of(left)) != 1 or len(shape_of(right)) != 1:
        raise mismatch("is the outer product of", left, right, "It takes two vectors.")
    _check_entries(len(left) * len(right))
    return tuple(tuple(a * b for b in right) for a in left)


def transpose(quantity: Any) -> Any:
    """That of a vector is a row, and that of a row a vector."""
    shape = shape_of(quantity)
    if len(shape) < 2:
        return (quantity,) if shape else quantity
    return quantity[0] if shape[0] == 1 else tuple(zip(*quantity, strict=True))


def _square(quantity: Any, name: str) -> Any:
    if not isinstance(quantity := squeezed(quantity), tuple):
        raise Refusal(f"{name} takes a square matrix, and this is a number.")
    if shape_of(quantity) != (len(quantity),) * 2:
        raise Refusal(f"{name} takes a square matrix, and this is {named(shape_of(quantity))}.")
    return quantity


def trace(matrix: Quantity) -> sympy.Expr:
    return sympy.Add(*(row[i] for i, row in enumerate(_square(matrix, "trace"))))


def _numbers(rows: Any, name: str) -> Any:
    """As a matrix of SymPy's, if all entries are fractions. Others are written out by minors."""
    is_plain = all(own.is_Rational for own in flat(rows))
    if len(rows) > MAX_INVERTED[is_plain]:
        raise Refusal(
            f"{name} takes at most {MAX_INVERTED[True]} rows of plain numbers, or "
            f"{MAX_INVERTED[False]} of formulas. For X' = inv(M)*F, write M*X' = F."
        )
    return sympy.Matrix(rows).to_DM().to_field() if is_plain else None


def det(matrix: Quantity) -> sympy.Expr:
    rows = _square(matrix, "det")
    if (plain := _numbers(rows, "det")) is not None:
        return plain.domain.to_sympy(plain.det())
    return sympy.Add(*(own * _cofactor(rows, 0, j) for j, own in enumerate(rows[0]) if own != 0))


def _cofactor(rows: Any, i: int, j: int) -> sympy.Expr:
    minor = tuple(row[:j] + row[j + 1 :] for row in rows[:i] + rows[i + 1 :])
    return (-1) ** (i + j) * (det(minor) if minor[1:] else minor[0][0])


def inv(matrix: Quantity) -> Quantity:
    rows = _square(matrix, "inv")
    plain, size, indices = _numbers(rows, "inv"), det(rows), range(len(rows))
    if size == 0:
        raise Refusal("This matrix is singular, and has no inverse.")
    if plain is not None:
        return tuple(map(tuple, plain.inv().to_Matrix().tolist()))
    return tuple(tuple(_cofactor(rows, j, i) / size for j in indices) for i in indices)


def eye(size: Quantity) -> Quantity:
    if not ((count := scalar(size)).is_Integer and count > 0):
        raise Refusal("eye takes the number of its rows, as in eye(2).")
    _check_entries(int(count) ** 2)
    return tuple(tuple(sympy.Integer(i == j) for j in range(count)) for i in range(count))


def power(base: Quantity, exponent: sympy.Expr) -> Quantity:
    if len(shape_of(base)) == 1:
        raise Refusal("This is a power of a vector. For its squared length, write dot(a, a).")
    if not (exponent.is_Integer and abs(exponent) <= MAX_INVERTED[False]):
        raise Refusal(f"A power of a matrix is T, or a whole number up to {MAX_INVERTED[False]}.")
    rows = inv(base) if exponent < 0 else _square(base, "A power")
    return reduce(dot, [rows] * abs(int(exponent)), eye(sympy.Integer(len(rows))))


def _check_entries(count: int) -> None:
    if count > MAX_ENTRIES:
        raise Refusal(TOO_MANY_ENTRIES)
