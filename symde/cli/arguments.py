"""The options of the command. Nothing here imports SymPy or torch, so that --help is quick."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from typing import Any, NoReturn

from symde import __version__
from symde.errors import ProblemError
from symde.results.pictures.kinds import KINDS

DESCRIPTION = "Solve a differential equation with a neural network, and estimate the error."
EPILOG = """\
examples:
  symde "y'' = -y; y(0) = 0; y'(0) = 1; x in [0, 10]" --exact --at x=pi/2
  symde heat.txt --set k=2 --plot heat.png --csv heat.csv --save heat.symde
  symde heat.symde --at x=0:1:5,t=0.5 --show u_x --json

exit status:
  0 done    2 bad problem or option    3 not converged    4 bad file    130 Ctrl-C
  141 done, but the reader of standard output had left"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ProblemError(f"{message[0].upper()}{message[1:]}. See symde --help.")


def read_arguments(words: Sequence[str]) -> Namespace:
    # All options but -h are long, so "-u'' = 1" and "-u_x" are values. The space tells argparse.
    marked = [
        f" {word}" if word.startswith("-") and word[1:2] != "-" and word != "-h" else word
        for word in words
    ]
    return parser().parse_intermixed_args(marked)


def _unmarked(word: str) -> str:
    return word[1:] if word.startswith(" -") else word


def parser() -> ArgumentParser:
    command = _Parser(
        prog="symde",
        usage="symde [PROBLEM ...] [options]",
        description=DESCRIPTION,
        epilog=EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.register("type", None, _unmarked)
    command.add_argument(
        "problem",
        nargs="*",
        metavar="PROBLEM",
        help="text, a problem file, a saved solution, or - for standard input",
    )
    command.add_argument("--version", action="version", version=f"symde {__version__}")
    command.add_argument("--verbose", action="store_true", help="log the training")
    many: dict[str, Any] = {"action": "append", "default": []}

    add = command.add_argument_group("solving").add_argument
    add("--check", action="store_true", help="say what was understood, and do not solve")
    add("--set", **many, metavar="NAME=VALUE", help="give a parameter a value, or a shape a file")
    add("--data", **many, metavar="FILE", help="CSV or .xlsx to fit, once for each experiment")
    add("--modes", type=int, metavar="N", help="the N eigenvalues nearest the guess, with modes")
    add("--each", metavar="FILE", help="solve for each row of a table that has a column per name")
    add("--tol", type=float, help="the relative error to reach (default: aim at 1e-8)")
    add("--max-time", type=float, metavar="SECONDS", help="stop training after this long")
    add("--start", metavar="FILE", help="a saved solution to begin from")
    add("--device", help="cpu, cuda, ... (default: auto)")

    add = command.add_argument_group("printing").add_argument
    add("--at", **many, metavar="POINT", help="evaluate at x=1,t=0.5, or along x=0:1:11")
    add("--show", **many, metavar="EXPR", help="also evaluate an expression, such as flux=-k*u_x")
    add("--roots", **many, metavar="EXPR", help="every zero of an expression")
    add("--max", **many, metavar="EXPR", help="its largest value, and the place")
    add("--min", **many, metavar="EXPR", help="its smallest value, and the place")
    add("--exact", action="store_true", help="look for the exact solution, and compare")
    add("--compare", metavar="FORMULA", help="compare with your own formula")
    add("--json", action="store_true", help="print one JSON object")

    add = command.add_argument_group("writing").add_argument
    add("--csv", metavar="FILE", help="a table of values; - is standard output")
    add("--save", metavar="FILE", help="the solution, to open later")
    add("--vtk", metavar="FILE", help="for ParaView: a .vtu, or over time a .pvd with its series")
    add("--plot", metavar="FILE", help="a picture (png, jpg, pdf, svg), or an animation (gif)")
    add("--kind", choices=KINDS, metavar="KIND", help=", ".join(KINDS))
    add("--draw", **many, metavar="EXPR", help="draw this in place of the unknowns")
    add("--hold", metavar="POINT", help="as in t=0.5, for --plot, --vtk, --roots, --max, --min")
    return command
