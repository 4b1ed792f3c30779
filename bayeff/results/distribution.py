"""Results of a model of the user's own distribution."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from bayeff.numerics.arrays import Array, quietly
from bayeff.results.base import BayesianResults
from bayeff.results.hypotheses import TestResult

if TYPE_CHECKING:
    from bayeff.models.own import DistributionModel


class DistributionResults(BayesianResults):
    """Results of a `DistributionModel`."""

    model: "DistributionModel"

    @property
    def _frozen(self) -> Any:
        return self.model._frozen(self._params, self.model._inputs["x"])

    @property
    def _probability_range(self) -> tuple[Array, Array]:
        """The fitted distribution function just below each observation, and at it."""
        frozen, y = self._frozen, self.model._outcomes.total
        return frozen.cdf(y - 1 if hasattr(frozen, "logpmf") else y), frozen.cdf(y)

    @property
    @quietly
    def resid_pearson(self) -> pd.Series:
        """`resid_response` over the fitted standard deviation."""
        return self.resid_response / self._frozen.std()

    @property
    def resid_deviance(self) -> pd.Series:
        """Not defined for a general distribution; see `resid_quantile`."""
        raise NotImplementedError("A general distribution has no deviance. Use resid_quantile.")

    @property
    def resid_quantile(self) -> pd.Series:
        """The normal score of each observation under its fitted distribution."""
        return self._by_row(special.ndtri(np.mean(self._probability_range, axis=0)))

    @cached_property
    @quietly
    def _goodness_of_fit(self) -> TestResult:
        # Pearson's test in bins of equal probability. A discrete value is spread over its range.
        weights, size = self.model._outcomes.size, self.model.nparams
        bins = int(np.clip(weights.sum() // 5, size + 2, max(20, size + 2)))
        low, high = self._probability_range
        order = np.lexsort((high, low))
        places = low[order] + (high - low)[order] * np.random.default_rng(0).random(len(low))
        counts = np.bincount(
            np.minimum((places * bins).astype(int), bins - 1), weights[order], bins
        )
        statistic = ((counts - counts.mean()) ** 2).sum() / counts.mean()
        return TestResult.chi_squared(statistic, bins - 1 - size, f"Pearson's test in {bins} bins")

    def plot_predictive(self, ax: Any = None) -> Any:
        """Draw the data's distribution function over simulated ones, and return the figure."""
        from bayeff.reporting import checks

        return checks.distribution_functions(self, ax)
