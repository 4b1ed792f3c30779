"""Corrective bias reduction: analytic, by the bootstrap, and by the jackknife."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeff.errors import DataError, check_choice, check_count, warn
from bayeff.inference import bias
from bayeff.numerics.arrays import Array, Function, blocks, quietly
from bayeff.studies.many import block_size, fit_blocks, fit_simulated

if TYPE_CHECKING:
    from bayeff.results.base import BayesianResults

_MOST_JACKKNIFE_ROWS = 50_000


@quietly
def corrected_point(results: "BayesianResults") -> tuple[Array, str | None]:
    """Return the bias-corrected estimate in the likelihood's coordinates, and any note on it."""
    fit, model = results._fit, results.model
    target, theta = fit.target, fit.target.chart(fit.theta)
    nothing = np.full(theta.shape, np.nan)
    if not fit.is_estimate or results._on_bounds.any():
        return (
            nothing,
            (
                "There is no bias-corrected estimate, since the formula needs a mode inside the "
                "bounds."
            ),
        )
    at = fit.point.evaluation
    if not hasattr(at, "information"):
        at = target.likelihood.evaluate(theta, score=True, information=True)
    step = bias.correction(at, target.terms)
    if np.isnan(step).any():
        return (
            nothing,
            "There is no bias-corrected estimate, since the data's information is singular.",
        )
    to_params = model._from_likelihood
    size = np.abs(to_params.jacobian(theta)[0] @ step[0]) / results._bse
    if size.max() < 1e-5:
        return theta, None
    separated = results._separation.signs.any()
    if size.max() <= 1 and not separated:
        return theta + step, None
    reason = (
        "the maximum-likelihood estimate is infinite"
        if separated
        else "one step would exceed a standard error"
    )
    roots = bias.bias_reduced(
        target.likelihood, target.likelihood.start() if target.likelihood.linear else theta
    )
    if not roots.converged[0] or (
        target.likelihood.bounds
        and (
            (roots.theta == target.likelihood.bounds.lower)
            | (roots.theta == target.likelihood.bounds.upper)
        ).any()
    ):
        return (
            nothing,
            (
                f"There is no bias-corrected estimate, since {reason} and Firth's equations have no"
                " root."
            ),
        )
    return roots.theta, f"The bias-corrected estimates solve Firth's equations, since {reason}."


@quietly
def analytic(results: "BayesianResults", function: Function | None) -> Array:
    """Return the parameters, or a function of them, less the first-order bias."""
    theta, to_params = results._corrected[0], results.model._from_likelihood
    if function is None and results.model._linear_in_params:
        return to_params(theta)[0]
    reported = to_params if function is None else lambda points: function(to_params(points))
    if np.isnan(theta).any():
        return np.nan * (
            results._params if function is None else function(results._params[None])[0]
        )
    covariance = results._fit.target.likelihood.evaluate(
        theta, score=True, information=True
    ).covariance
    return bias.corrected_function(
        reported, theta[0], covariance[0], keep_sign=function is not None
    )


def correct_bias(
    results: "BayesianResults",
    method: str,
    func: Callable[[pd.Series], Any] | None,
    replicates: int,
    seed: int,
    n_jobs: int | None,
) -> Any:
    """Correct by the named method, and label the result like `func`'s own."""
    check_choice("method", method, ("analytic", "bootstrap", "jackknife"))
    check_count("replicates", replicates, 2)
    index = results.model._index
    example = results.params if func is None else func(results.params.copy())

    def function(stack: Array) -> Array:
        if func is None:
            return stack
        return np.array(
            [np.ravel(_plain(func(pd.Series(params, index)))) for params in stack], float
        )

    counts: dict[str, int] = {}
    if method == "analytic":
        values = (
            results.bias_corrected.to_numpy()
            if func is None
            else results._corrected_function(function)
        )
    else:
        refits, weights, factor = (
            _bootstrap(results, replicates, seed, n_jobs)
            if method == "bootstrap"
            else _jackknife(results, n_jobs)
        )
        good = refits.converged.to_numpy()
        estimate = function(results._params[None])[0]
        counts = {
            "replicates": len(good),
            "infinite": int(refits.infinite.sum()),
            "failed": int((~good & ~refits.infinite).sum()),
        }
        # The jackknife multiplies its average by n, so one that misses a term is worthless.
        usable = good.all() or (method == "bootstrap" and good.any())
        average = (
            np.average(function(refits.params.to_numpy()[good]), 0, weights[good])
            if usable
            else np.nan
        )
        values = estimate - factor * (average - estimate)
        if not good.all():
            outcome = (
                "The correction rests on the others, and so misses part of the bias"
                if usable
                else "So there is no correction"
            )
            warn(
                f"Of {len(good):,} {method} replicates, {counts['infinite']:,} have an infinite "
                f"estimate and {counts['failed']:,} have none for another reason. {outcome}. "
                "BRPrior() keeps estimates finite."
            )
    if np.ndim(_plain(example)) == 0:
        return float(values[0])
    series = pd.Series(values, list(example.keys()) if hasattr(example, "keys") else None)
    series.attrs.update(counts)
    return series


def _plain(value: Any) -> Any:
    return list(value.values()) if isinstance(value, dict) else value


def _bootstrap(
    results: "BayesianResults", replicates: int, seed: int, n_jobs: int | None
) -> tuple[Any, Array, float]:
    return (
        fit_simulated(results.model, results._params, replicates, seed, n_jobs),
        np.ones(replicates),
        1.0,
    )


def _jackknife(results: "BayesianResults", n_jobs: int | None) -> tuple[Any, Array, float]:
    model, outcomes = results.model, results.model._outcomes
    if model.nobs > _MOST_JACKKNIFE_ROWS:
        raise DataError(
            f"The jackknife refits once a row, and is limited to {_MOST_JACKKNIFE_ROWS:,} rows. Use"
            ' method="analytic".'
        )
    rows, lost_total, lost_size, count = map(
        np.concatenate, zip(*outcomes.deletions(), strict=True)
    )

    def without(block: slice) -> tuple[Array, Array]:
        dropped = np.arange(model.nobs) == rows[block, None]
        return (
            outcomes.total - dropped * lost_total[block, None],
            outcomes.size - dropped * lost_size[block, None],
        )

    stacks = map(without, blocks(len(rows), block_size(model)))
    return fit_blocks(model, stacks, len(rows), n_jobs, results._params), count, count.sum() - 1
