"""Residuals, and tests of whether a model fits."""

from typing import TYPE_CHECKING

import numpy as np

from bayeff.models.outcomes import Outcomes, Trials
from bayeff.numerics.arrays import Array, quietly
from bayeff.results.hypotheses import TestResult

if TYPE_CHECKING:
    from bayeff.models.base import Inputs

_BINS = 10


@quietly
def residuals(outcomes: Outcomes, mean: Array, kind: str) -> Array:
    """Return Pearson or deviance residuals, for one observation of each row as in statsmodels."""
    expected, variance = outcomes.moments(mean)
    gap = outcomes.total - expected
    if kind == "pearson":
        values = gap / np.sqrt(variance)
    else:
        values = np.sign(gap) * np.sqrt(
            np.maximum(outcomes.deviances(outcomes.total, outcomes.size, expected), 0)
        )
    if outcomes.frequency is not None:
        values = values / np.sqrt(outcomes.frequency)
    return np.where((gap == 0) & (outcomes.size > 0), 0, values)


def patterns(inputs: "Inputs") -> Array:
    """Give each row a number that it shares with those that have the same inputs."""
    columns = [column for values in inputs.values() for column in np.atleast_2d(values)]
    key = np.zeros(len(columns[0]))
    for j, column in enumerate(columns):
        # Irrational multipliers keep distinct rows apart.
        key += (column - column[0]) * (np.cos(j + 1.0) / (np.ptp(column) or 1))
    return np.unique(key, return_inverse=True)[1]


def equal_bins(order_by: Array, weight: Array, count: int) -> Array:
    """Assign bins of about equal weight along `order_by`, keeping equal values together."""
    level = np.unique(order_by, return_inverse=True)[1]
    mass = np.bincount(level, weight)
    bins = ((np.cumsum(mass) - mass / 2) / mass.sum() * count).astype(int).clip(0, count - 1)
    return np.unique(bins, return_inverse=True)[1][level]


@quietly
def goodness_of_fit(
    outcomes: Outcomes, total: Array, size: Array, expected: Array, pattern: Array, rank: int
) -> TestResult:
    """Test the fit to pooled rows: by the deviance if their counts allow, and else in bins.

    The deviance of sparse rows is not chi-squared, and for single trials says nothing of the fit.
    """
    used = size > 0
    pattern = np.unique(pattern[used], return_inverse=True)[1]
    total, size, expected = (
        np.bincount(pattern, values[used]) for values in (total, size, expected)
    )
    binomial = isinstance(outcomes, Trials)
    scarcer = np.minimum(expected, size - expected) if binomial else expected
    df = len(total) - rank
    if (
        df <= 0
        or (len(total) <= 3 * _BINS and np.median(size if binomial else expected) >= 5)
        or np.quantile(scarcer, 0.2) >= 5
    ):
        return TestResult.chi_squared(
            max(outcomes.deviances(total, size, expected).sum(), 0), max(df, 0), "Deviance test"
        )
    # Rounded, so that rows which differ only by rounding are binned alike in any order.
    rates = (expected / size).astype(np.float32)
    bins = equal_bins(rates, size, _BINS)
    total, size, expected = (np.bincount(bins, values) for values in (total, size, expected))
    variance = expected * (1 - expected / size) if binomial else expected
    # Pearson's statistic explodes on one event in a bin that expects next to none.
    shares = np.where(
        variance >= 1, (total - expected) ** 2 / variance, outcomes.deviances(total, size, expected)
    )
    df = len(total) - (min(rank, 2) if len(total) < len(np.unique(rates)) else rank)
    return TestResult.chi_squared(
        shares.sum(), max(df, 0), f"Hosmer-Lemeshow test in {len(total)} bins"
    )
