"""Write a formula the way a person would."""

import sympy

from symde.results.exact.budget import Budget
from symde.results.exact.constants import simple

REWRITE_SHARE = 0.1
# A formula with fewer operations is left as it is.
SHORT = 8


def shortest(formula: sympy.Expr, budget: Budget) -> sympy.Expr:
    """The shortest of a few rewritings, a real-looking one if possible. It needs a new check."""
    formula = formula.xreplace({number: simple(number) for number in formula.atoms(sympy.Float)})
    if formula.has(sympy.Sum, sympy.Float) or sympy.count_ops(formula) < SHORT:
        return formula
    forms = [formula]
    for rewrite in (sympy.expand_mul, _factored, _hyperbolic, sympy.simplify):
        if (form := budget.attempt(rewrite, formula, share=REWRITE_SHARE)) is not None:
            forms.append(form)
    return min(forms, key=lambda form: (form.has(sympy.I), sympy.count_ops(form)))


def _factored(formula: sympy.Expr) -> sympy.Expr:
    """Factored with exp(-t/3) and exp(-t) as powers of one thing, which `factor` does not see."""
    powers = list(formula.atoms(sympy.exp))
    unit = min((power.exp for power in powers), key=lambda e: abs(e.as_coeff_Mul()[0]), default=0)
    ratios = [power.exp / unit for power in powers]
    if not all(ratio.is_Integer and abs(ratio) <= SHORT for ratio in ratios):
        return sympy.factor(formula)
    base = sympy.Dummy()
    polynomial = formula.xreplace({p: base**r for p, r in zip(powers, ratios, strict=True)})
    return sympy.factor(polynomial).subs(base, sympy.exp(unit))


def _hyperbolic(formula: sympy.Expr) -> sympy.Expr:
    """With each a*exp(s) - a*exp(-s) as a sinh, and each such sum as a cosh."""
    fraction = sympy.fraction(sympy.together(formula))
    (top, up), (bottom, down) = (_centred(part) for part in fraction)
    return sympy.powsimp(sympy.exp(sympy.expand(up - down))) * top / bottom


def _centred(product: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """The product as a formula times the exponential of an exponent."""
    kept, exponent = sympy.S.One, sympy.S.Zero
    for factor in sympy.Mul.make_args(product):
        terms = [sympy.powsimp(t).as_coeff_Mul() for t in sympy.Add.make_args(factor)]
        if len(terms) > 2 or not all(rest == 1 or isinstance(rest, sympy.exp) for _, rest in terms):
            kept *= factor
            continue
        (a, s), (b, t) = ((c, 0 if rest == 1 else rest.exp) for c, rest in (terms[0], terms[-1]))
        if len(terms) == 1:
            kept, exponent = kept * a, exponent + s
        elif abs(a) == abs(b):
            kept *= 2 * a * (sympy.cosh if a == b else sympy.sinh)(sympy.expand((s - t) / 2))
            exponent += (s + t) / 2
        else:
            kept *= factor
    return kept, exponent
