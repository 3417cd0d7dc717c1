import pickle

import pytest

from symde.errors import ConvergenceError, Interrupted, Message, ProblemError, Span, mention

WORDS = {"tol": "--tol", "device": "--device {}"}
ADVICE = f"Pass a larger {mention('tol')}, or {mention('device', 'device=0', 'cuda')}."


@pytest.mark.parametrize("kind", [ProblemError, ConvergenceError, Interrupted])
def test_an_error_is_in_pythons_words_and_keeps_its_mentions(kind):
    error = kind(ADVICE)
    for each in (error, kind(str(error)), pickle.loads(pickle.dumps(error))):
        assert f"{each}" == each.args[0] == "Pass a larger tol, or device=0."
        assert Message(str(each)).spelt(WORDS) == "Pass a larger --tol, or --device cuda."


def test_the_users_text_is_never_reworded():
    error = ProblemError(ADVICE, Span("tol = {}  # Pass a larger tol", 0, 3))
    lines = Message(str(error)).spelt(WORDS).splitlines()
    assert lines[0] == "line 1: tol = {}  # Pass a larger tol" and "--tol" in lines[2]
