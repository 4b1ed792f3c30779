"""Results of the generalised linear models."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeff.errors import check_choice
from bayeff.inference.separation import Separation, find_separation
from bayeff.likelihood.glm import GLMLikelihood
from bayeff.numerics.arrays import Array, quietly
from bayeff.results import calibration, margins, odds
from bayeff.results.base import BayesianResults
from bayeff.results.comparison import Estimates
from bayeff.results.frequentist import fit_overlap

if TYPE_CHECKING:
    from bayeff.models.base import Inputs
    from bayeff.models.glm import GLM


class LinearResults(BayesianResults):
    """Results of a model whose predictor is linear in the parameters."""

    @property
    def _likelihood(self) -> GLMLikelihood:
        likelihood = self.model._likelihood
        assert isinstance(likelihood, GLMLikelihood)
        return likelihood

    @cached_property
    def _separation(self) -> Separation:
        self._require_covariance()
        gauge = self._likelihood.gauge
        free = None if gauge is None else np.arange(self.model.nparams) != gauge
        return find_separation(self._likelihood, self._fit.theta[0], free)

    def _escape_cones(self) -> list[tuple[Array, int]]:
        separation, theta = self._separation, self._fit.theta[0]
        # Along the estimate itself every row moves, as it does in a whole cone about it.
        cones = (
            [(theta, self.model._rank)]
            if self._likelihood.design.predict(theta[None]).all() and not self._fit.target.bounds
            else []
        )
        return cones + [(separation.direction, separation.dimension)] * bool(separation.dimension)

    def _maximum_likelihood(self) -> Estimates:
        separation, basis = self._separation, self._likelihood.basis
        params, covariance, source = fit_overlap(self._likelihood, separation, self._fit.theta[0])
        if basis is not None:
            params, covariance = basis @ params, basis @ covariance @ basis.T
        unknown = separation.undetermined | self._unidentified
        params, covariance = self._anchor(params, covariance, (separation.signs == 0) & ~unknown)
        params = np.where(
            separation.signs,
            np.copysign(np.inf, separation.signs),
            np.where(unknown, np.nan, params),
        )
        limit = ", on the rows that are not separated" * bool(separation.dimension)
        bse = np.sqrt(np.where(unknown, np.nan, np.abs(covariance.diagonal())))
        return Estimates(params, bse, [f"MLE: {source}{limit}, with Wald intervals and tests."])

    @property
    def _unidentified(self) -> Array:
        """Flags the parameters that only the prior tells apart."""
        return np.zeros(self.model.nparams, bool)

    def _anchor(self, params: Array, covariance: Array, finite: Array) -> tuple[Array, Array]:
        return params, covariance

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood ratio of a perfect fit to the rows as given."""
        outcomes = self.model._outcomes
        return float(
            outcomes.deviances(
                outcomes.total, outcomes.size, outcomes.moments(self._fitted)[0]
            ).sum()
        )


class GLMResults(LinearResults):
    """Results of `PoissonGLM`, and the base of those of `LogisticGLM`."""

    model: "GLM"

    @property
    def _unidentified(self) -> Array:
        return self.model._entangled

    @property
    def _at_wall(self) -> bool:
        """Whether some row's mean has been driven to zero, the edge of the parameter space."""
        if not self._likelihood.has_walls:
            return False
        eta = self._likelihood.rows(self._fit.theta).eta[0]
        outcomes = self.model._outcomes
        return bool(
            eta.min()
            < 1e-6 * self.model._family.predictor(outcomes.total.sum(), outcomes.size.sum())
        )

    def _own_notes(self) -> list[str]:
        if not self._at_wall:
            return super()._own_notes()
        return [
            (
                "The MAP gives some rows a mean of zero, the edge of the parameter space, where "
                "standard errors and Wald intervals do not apply."
            ),
            *super()._own_notes(),
        ]

    def get_margeff(
        self, at: str = "overall", dummy: bool = True, alpha: float = 0.05
    ) -> margins.MarginalEffects:
        """Return each variable's effect on the mean response, with posterior intervals.

        For a yes/no model the effect of a factor or a 0/1 variable is a risk difference. In a
        formula a variable changes in all its terms at once, interactions and powers included.

        Parameters
        ----------
        at : {"overall", "mean"}
            Average the effect over the rows, or take it at the mean row of the design.
        dummy : bool
            Whether a 0/1 variable's effect is the difference between 1 and 0, and not a slope.
        alpha : float
        """
        check_choice("at", at, ("overall", "mean"))
        return margins.marginal_effects(self, at, dummy, alpha)


class LogisticResults(GLMResults):
    """Results of `LogisticGLM`."""

    _predictions = (*GLMResults._predictions, "flic", "flac")

    def _require_logit(self, what: str) -> None:
        if not self._likelihood.canonical:
            raise ValueError(
                f"{what} need the logit link, not {self.model._options['link']}. See get_margeff()."
            )

    @quietly
    def odds_ratios(self, alpha: float = 0.05, method: str = "posterior") -> pd.DataFrame:
        """Return the exponentials of the coefficients: ``estimate``, ``lower`` and ``upper``.

        `method` chooses the intervals, as in `conf_int`.
        """
        self._require_logit("Odds ratios")
        values = np.column_stack([self._params, self._limits(alpha, method)])
        return pd.DataFrame(np.exp(values), self.model._index, ["estimate", "lower", "upper"])

    def odds_ratio_table(
        self,
        alpha: float = 0.05,
        method: str = "profile",
        per: Mapping[str, float] | None = None,
        formatted: bool = False,
    ) -> pd.DataFrame:
        """Return a paper's table of crude and adjusted odds ratios, by (variable, level).

        A crude ratio comes from a fit of its variable alone, to the same rows under the same prior.

        Parameters
        ----------
        alpha : float
        method : {"profile", "wald", "posterior"}
            The intervals, each with the p-value that matches it. The posterior's is twice its
            smaller tail about an odds ratio of 1.
        per : dict, optional
            Units for numeric variables, as in ``{"age": 10}`` for a ratio per 10 years.
        formatted : bool
            Whether to return text ready for a manuscript, such as "1.71 (0.01 to 15.4)".

        Returns
        -------
        DataFrame
            ``events`` and ``n``; ``crude``, ``crude_lower``, ``crude_upper`` and ``crude_pvalue``;
            and the same for ``adjusted``. A reference level has a ratio of 1 and no interval.
        """
        self._require_logit("Odds ratios")
        check_choice("method", method, ("profile", "wald", "posterior"))
        table = odds.odds_ratio_table(self, alpha, method, per or {})
        return odds.as_text(table, alpha) if formatted else table

    def _own_notes(self) -> list[str]:
        return super()._own_notes() + odds.direction_notes(self)

    @cached_property
    def _calibrated(self) -> dict[str, Array]:
        return {}

    def _predict(self, inputs: "Inputs", which: str) -> Array:
        if which not in ("flic", "flac"):
            return super()._predict(inputs, which)
        self._require_logit("FLIC and FLAC predictions")
        if which not in self._calibrated:
            self._calibrated[which] = calibration.calibrated_params(self, which)
        return self.model._mean(self._calibrated[which][None], inputs)[0]
