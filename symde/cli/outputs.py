"""The files that a command writes."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from symde.cli.answers import questions
from symde.cli.tables import Columns, write_csv
from symde.cli.texts import holds_solution
from symde.errors import FileError, ProblemError
from symde.files.atomic import replacing, writable
from symde.problem.model import Problem
from symde.results.answers.vtk_plan import target_of

if TYPE_CHECKING:
    from symde.results.solution import Solution
    from symde.results.solutions import Solutions

STILLS, ANIMATION = (".png", ".jpg", ".jpeg", ".pdf", ".svg"), ".gif"


def check_outputs(options: Namespace, problem: Problem, origin: str | None, piped: bytes) -> None:
    """Refuse what could not be written, or would destroy an input, before any time is spent.

    `origin` is the file of the solution to begin from, and `piped` what standard input gave.
    """
    if not options.plot and (options.kind or options.draw):
        raise ProblemError("--kind and --draw go with --plot FILE.")
    if options.hold and not (options.plot or options.vtk or any(questions(options))):
        raise ProblemError("--hold goes with --plot, --vtk, --roots, --max or --min.")
    if options.vtk is not None:
        target_of(options.vtk, False)
    if options.plot is not None and Path(options.plot).suffix.lower() not in (*STILLS, ANIMATION):
        endings = ", ".join((*STILLS, ANIMATION))
        raise ProblemError(f"The name of the picture must end in one of {endings}.")
    if options.kind and is_animation(options):
        raise ProblemError("An animation chooses its own kind of picture: leave out --kind.")
    if options.csv == "-" and options.json:
        raise ProblemError("--json and --csv - both want standard output. Give --csv a file.")
    if options.save == "-":
        raise ProblemError("--save takes the name of a file.")
    taken: dict[Path, str] = {}
    for option, path in wanted(options).items():
        if (target := _probed(path)) in taken:
            raise ProblemError(
                f"--{option} would overwrite {path}, which is also the file of --{taken[target]}."
            )
        taken[target] = option
    inputs = [*options.problem, *options.data, options.each, options.start, "-"]
    for option, path in [*wanted(options).items(), *(("save", p) for p in _saves(options)[1:])]:
        # A solution may take the place of the one that it started from.
        others = [each for each in inputs if each and (option, each) != ("save", origin)]
        old = Path(path).expanduser()
        if any(_is_same(path, each) for each in others) or _holds(old, piped):
            raise ProblemError(f"--{option} would overwrite {path}, which is an input.")
        if kind := _lacking_kind(option, old, problem):
            raise ProblemError(
                f"--{option} would overwrite {path}, which is not {kind}. "
                "Choose another name, or delete the file first."
            )


def check_classic_is_kept(options: Namespace, origin: str) -> None:
    """The command trains only the default network, which is no stand-in for a classic one."""
    if any(_is_same(path, origin) for path in _saves(options)):
        raise ProblemError(
            f"{origin} holds a classic network, and solving again gives the default kind. "
            "To keep both, give --save another name."
        )


def wanted(options: Namespace) -> dict[str, str]:
    """The files to write, by option."""
    paths = {option: getattr(options, option) for option in ("save", "csv", "plot", "vtk")}
    return {option: path for option, path in paths.items() if path not in (None, "-")}


def unfinished(path: str) -> str:
    """A best try has a name of its own, so that it replaces no good solution."""
    stem, suffix = os.path.splitext(path)
    return f"{stem}.unfinished{suffix}"


def write_table(columns: Columns, path: str) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_csv(columns, file)


def write_picture(
    solution: "Solution | Solutions", options: Namespace, held: Mapping[str, Any], path: str
) -> None:
    import matplotlib

    from symde.results.solutions import Solutions

    matplotlib.use("agg")
    choice: dict[str, Any] = {"of": options.draw or None, "at": held or None}
    with replacing(path) as draft:
        if isinstance(solution, Solutions):
            solution.plot(**choice).savefig(draft, dpi=150)
        elif is_animation(options):
            solution.animate(**choice).save(draft)
        else:
            exact = options.compare or options.exact
            solution.plot(options.kind or "auto", exact=exact, **choice).savefig(draft, dpi=150)


def is_animation(options: Namespace) -> bool:
    return Path(options.plot).suffix.lower() == ANIMATION


@contextmanager
def blamed(path: str) -> Iterator[None]:
    """Name the user's file in an error that names its draft, or no file at all."""
    try:
        yield
    except OSError as error:
        raise FileError(f"{path} cannot be written: {error.strerror or error}.") from None


def _holds(path: Path, piped: bytes) -> bool:
    """A pipe does not say which file it came from."""
    is_as_long = bool(piped) and path.is_file() and path.stat().st_size == len(piped)
    return is_as_long and path.read_bytes() == piped


def _lacking_kind(option: str, old: Path, problem: Problem) -> str | None:
    """What a file would have to be for the option to replace it, if it is something else."""
    if not (old.is_file() and old.stat().st_size):
        return None
    if option == "save":
        return None if holds_solution(old) else "a saved solution"
    # A picture, and a table that is called one, are known by the ends of their names.
    if option in ("plot", "vtk") or old.suffix.lower() == ".csv":
        return None
    headings = "".join(f"{variable.name}," for variable in problem.variables).encode()
    with old.open("rb") as file:
        start = file.read(len(headings) + 8)
    is_table = start.startswith((headings, b"mode,", b"row,"))
    return None if is_table else "a table of these variables"


def _saves(options: Namespace) -> list[str]:
    return [options.save, unfinished(options.save)] if options.save else []


def _probed(path: str) -> Path:
    """The file that `path` stands for. Permissions alone do not show that its folder takes one."""
    if not os.path.basename(path):
        raise FileError(f"'{path}' is not the name of a file.")
    target = writable(path)
    with blamed(path), TemporaryFile(dir=target.parent):
        return target


def _is_same(output: str, word: str) -> bool:
    """Whether the output is the file that a word names, or that standard input is."""
    try:
        read = os.stat(sys.stdin.fileno() if word == "-" else os.path.expanduser(word))
        return os.path.samestat(read, os.stat(os.path.expanduser(output)))
    except (OSError, ValueError):  # One of them is no file.
        return False
