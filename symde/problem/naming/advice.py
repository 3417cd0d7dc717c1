"""The likely cause of a fault, and what to type to mend it."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from symde.errors import ProblemError
from symde.language.functions import BUILT_IN, COVERED, SPECIAL
from symde.language.tree import Node, names_in
from symde.problem.naming.completion import complete
from symde.problem.naming.statements import Statements

LEIBNIZ = r"\bd(?:(?:\^|\*\*)\(?([1-9])\)?)?\s*([A-Za-z]*)\s*/\s*d([a-z])\b"


def add_range(name: str) -> str:
    return f"{name} has no range. Add one, such as:  {name} in [0, 1]"


def ranges_of_region(names: Collection[str]) -> str:
    """With no numbers: any that were made up could cut the region, and so change the problem."""
    verb = "has" if len(names) == 1 else "have"
    return (
        f"{' and '.join(names)} {verb} no range. Add ranges that hold the whole region, for they "
        f"cut off what lies outside them:  {'; '.join(f'{x} in [..., ...]' for x in names)}\n"
        "An end may be oo."
    )


def only_changed(name: str, has_value: bool) -> str:
    start = "" if has_value else f", and its initial value, such as:  {name}(0) = 1"
    return (
        f"An event changes {name}, which has no equation. If it is constant between events, "
        f"add  {name}' = 0{start}"
    )


OBSTACLE = (
    "A region cannot depend on an unknown. If this is an obstacle, join it to the equation with "
    "min. For -u'' >= f and u >= g, with equality in one of them, write:  min(-u'' - f, u - g) = 0"
)


def ambiguous_prime(name: str, variables: Collection[str]) -> str:
    x = min(variables, key=lambda variable: (variable != "x", len(variable)))
    return (
        f"The prime on {name} is ambiguous: it could be a derivative by {' or '.join(variables)}. "
        f"Name the variable, as in {name}_{x} for {name}' and {name}_{x}{x} for {name}''."
    )


def undefined(name: str, known: Collection[str], called: bool, unused: Collection[str]) -> str:
    """What to say of a name that has no meaning, given those that have one."""
    opening = f"{name} is not defined."
    everything = [*sorted(known), *sorted(own.rstrip(SPECIAL) for own in BUILT_IN - {COVERED})]
    for other in everything:
        if other != name and other.lower() == name.lower():
            return f"{opening} Did you mean {other}? Upper and lower case differ."
    for cut in range(1, len(name)):
        left, right = name[:cut], name[cut:]
        if left in known and len(right) > 1 and len(set(right)) == 1 and right[0] in known:
            return f"{opening} Did you mean {left}_{right}?"
        if right in known and (left in known or left == "pi"):
            return f"{opening} Did you mean {left}*{right}?"
        if right in known and left in BUILT_IN and len(left) > 2:
            return f"{opening} Did you mean {left}({right})?"
    if close := get_close_matches(name, sorted(unused), n=1, cutoff=0.5):
        return f"{opening} Did you mean {close[0]}? That is defined, and never used."
    stem, _, suffix = name.rpartition("_")
    value = f"{name}(s) = s" if called else f"{name} = 1"
    remedy = f"Give it a value, such as:  {value}"
    if stem in known and suffix.isalpha() and len(set(suffix)) == 1:
        return f"{opening} {remedy}\nIf it is a derivative, then {add_range(suffix[0])}"
    others = [other for other in everything if other != name]
    if len(name) > 2 and (close := get_close_matches(name, others, n=1, cutoff=0.7)):
        return f"{opening} Did you mean {close[0]}? If not, {remedy[0].lower()}{remedy[1:]}"
    return f"{opening} {remedy}"


def other_variable(name: str, variables: Collection[str]) -> str:
    """A line for an undefined name that is usually a variable, in a problem that has one."""
    if name not in ("x", "t") or len(variables) != 1:
        return ""
    (variable,) = variables
    return f"\nThe variable here is {variable}. Did you mean {variable}, or a range for {name}?"


def missing_range(statements: Statements, call: Node | None = None) -> ProblemError:
    """The error for text with no range, or with a `call` that has more arguments than ranges."""
    nodes = [part for each in statements.equalities for n in each.nodes for part in n.walk()]
    words = {node.text for node in nodes if node.kind == "name"}
    # Each derivative that the text seems to hold, as (unknown, variables).
    found: list[tuple[str, str]] = []
    for node in nodes:
        stem, _, suffix = node.text.rpartition("_")
        if node.kind == "name" and stem and re.fullmatch(r"[rstxyz]+|([a-z])\1+", suffix):
            found.append((stem, suffix))
        elif node.kind == "derivative" and not statements.ranges:
            unknown = node.children[0].text
            by = "x" if "x" in words and "t" not in words and not _is_primed("x", nodes) else "t"
            found.append((unknown, by * len(node.marks)))
        elif node.kind == "call" and node.children[0].text == "lap" and not statements.ranges:
            found += [(node.children[1].unbracketed().text, by) for by in ("xx", "yy")]
        elif node.kind == "product":
            for order, unknown, by in re.findall(LEIBNIZ, str(node.span)):
                found.append((unknown, by * int(order or 1)))
    letters = dict.fromkeys(letter for _, suffix in found for letter in suffix)
    missing = [letter for letter in letters if letter not in statements.ranges]
    span = call.span if call else statements.equalities[0].span
    if statements.regions:
        cut = [x for x in names_in(statements.regions) if x in ("x", "y", "z")]
        valued = {each.left.text for each in statements.equalities} | {*statements.ranges}
        if lacking := dict.fromkeys([*missing, *(x for x in cut if x not in valued)]):
            return ProblemError(ranges_of_region(lacking), statements.regions[0].span)
        if not statements.ranges:
            message = "No variable has a range. Give each a range that holds the whole region."
            return ProblemError(message, statements.regions[0].span)
    if not missing:
        listed = ", ".join(statements.ranges)
        cause = (
            f"This has more arguments than there are variables with a range ({listed})."
            if call
            else "No variable has a range."
        )
        return ProblemError(f"{cause} A range looks like this:  t in [0, 1]", span)
    additions = [f"{letter} in [0, 1]" for letter in missing]
    verb = "has" if len(missing) == 1 else "have"
    opening = f"{' and '.join(missing)} {verb} no range."
    placed = any(each.place for each in statements.equalities)
    has_conditions = placed or any(map(_looks_like_condition, nodes))
    if statements.ranges or has_conditions or not all(name for name, _ in found):
        return ProblemError(f"{opening} For example, add:  {'; '.join(additions)}", span)
    whole = complete(statements, found)
    return ProblemError(f"{opening} Conditions are needed too. For example:\n    {whole}", span)


def _is_primed(name: str, nodes: Collection[Node]) -> bool:
    return any(node.kind == "derivative" and node.children[0].text == name for node in nodes)


def _looks_like_condition(node: Node) -> bool:
    is_call = node.kind == "call" and node.children[0].text not in BUILT_IN
    return is_call and node.children[1].kind == "number"
