"""The limit on NumPy's threads lasts as long as a solve, and no longer."""

from threadpoolctl import threadpool_info

from symde.training.threads import quiet_blas


def counts():
    return [own["num_threads"] for own in threadpool_info() if "numpy" in own["filepath"]]


def test_solves_that_overlap_leave_the_threads_as_they_were():
    before, first, second = counts(), quiet_blas(), quiet_blas()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert counts() == [1] * len(before)
    second.__exit__(None, None, None)
    assert counts() == before
