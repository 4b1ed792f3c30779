"""Work shared out through joblib, with a progress bar."""

from collections.abc import Callable, Iterable
from typing import Any

from bayeff.progress import progress_bar


def run_all(
    function: Callable[..., Any],
    calls: Iterable[tuple[Any, ...]],
    count: int,
    n_jobs: int | None,
    unit: str,
) -> list[Any]:
    """Call a function on each tuple of arguments, and return the results in order."""
    from joblib import Parallel, delayed

    results = []
    with progress_bar("Fitting", count, unit) as bar:
        for result in Parallel(n_jobs=n_jobs, return_as="generator")(
            delayed(function)(*call) for call in calls
        ):
            results.append(result)
            bar.update()
    return results
