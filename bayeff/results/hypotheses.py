"""Wald and penalised likelihood-ratio tests of linear hypotheses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.stats.contrast import ContrastResults, MultiCompResult, t_test_multi

from bayeff.data.syntax import linear_constraint
from bayeff.errors import listing, suggestion
from bayeff.numerics.arrays import Array

if TYPE_CHECKING:
    from bayeff.results.base import BayesianResults


class TestResult(NamedTuple):
    """A chi-squared test."""

    statistic: float
    df: int
    pvalue: float
    name: str
    """Which test it is."""

    @classmethod
    def chi_squared(cls, statistic: float, df: int, name: str) -> "TestResult":
        return cls(
            float(statistic),
            int(df),
            float(special.chdtrc(df, statistic)) if df > 0 else np.nan,
            name,
        )

    def __str__(self) -> str:
        return f"{self.name}: statistic {self.statistic:.4g} on {self.df} df, p = {self.pvalue:.3g}"


def _contrast(
    results: "BayesianResults", hypothesis: Any, cov_p: Any
) -> tuple[Array, Array, Array]:
    """Return R . params, the value q that it is tested against, and its covariance."""
    matrix, values = linear_constraint(hypothesis, results.model.exog_names)
    return matrix @ results._params, values, np.asarray(results.cov_params(matrix, cov_p=cov_p))


def t_test(results: "BayesianResults", hypothesis: Any, cov_p: Any) -> ContrastResults:
    """Test each row of a hypothesis by its Wald statistic."""
    effect, values, covariance = _contrast(results, hypothesis, cov_p)
    sd = np.sqrt(covariance.diagonal())
    return ContrastResults(
        effect=effect,
        statistic=(effect - values) / sd,
        sd=sd,
        df_denom=results.df_resid,
        distribution="norm",
    )


def wald_test(
    results: "BayesianResults", hypothesis: Any, cov_p: Any, use_f: bool | None
) -> ContrastResults:
    """Test all the rows of a hypothesis together."""
    effect, values, covariance = _contrast(results, hypothesis, cov_p)
    # Correlations, since a rank read off the covariance would depend on the units.
    sd = np.sqrt(covariance.diagonal())
    scores, correlation = (effect - values) / sd, covariance / np.outer(sd, sd)
    statistic = float(scores @ np.linalg.pinv(correlation, 1e-13, hermitian=True) @ scores)
    df = int(np.linalg.matrix_rank(correlation, 1e-13 * len(sd), hermitian=True))
    if use_f:
        return ContrastResults(F=statistic / df, df_denom=results.df_resid, df_num=df)
    return ContrastResults(
        chi2=statistic, df_denom=df, statistic=statistic, distribution="chi2", distargs=(df,)
    )


def t_test_pairwise(
    results: "BayesianResults", term: str, method: Any, alpha: float, labels: Any
) -> MultiCompResult:
    """Compare each pair of a factor's levels."""
    formula, names = results.model._formula, results.model.exog_names
    factors = {
        name: coding for name, coding in (formula.terms if formula else {}).items() if coding.levels
    }
    if term not in factors or not set(factors[term].names) <= set(names):
        raise ValueError(
            f"{term!r} is not a whole factor of the model's formula. Its factors are: "
            f"{listing(factors) or 'none'}."
        )
    coding = factors[term]
    assert coding.contrast is not None
    labels = coding.levels if labels is None else list(labels)
    if len(labels) != len(coding.contrast):
        raise ValueError(f"factor_labels must have {len(coding.contrast)} entries.")
    earlier, later = np.triu_indices(len(labels), 1)
    contrasts = np.zeros((len(earlier), len(names)))
    contrasts[:, [names.index(name) for name in coding.names]] = (
        coding.contrast[later] - coding.contrast[earlier]
    )
    pairs = [f"{labels[j]}-{labels[i]}" for i, j in zip(earlier, later, strict=True)]
    frame = t_test_multi(results, contrasts, method=method, alpha=alpha, contrast_names=pairs)
    return MultiCompResult(
        result_frame=frame,
        contrasts=contrasts,
        term=term,
        contrast_labels=pairs,
        term_encoding_matrix=coding.contrast,
    )


def _testable_places(results: "BayesianResults") -> dict[str, int]:
    names = results.model.exog_names
    return {names[j]: j for j in np.flatnonzero(results._testable).tolist()}


def terms(results: "BayesianResults") -> dict[str, list[int]]:
    """Return the places of each term's parameters, for the terms that can be tested."""
    formula = results.model._formula
    places = _testable_places(results)
    grouped = {
        term: [places.pop(name) for name in coding.names if name in places]
        for term, coding in (formula.terms if formula else {}).items()
    }
    return {term: js for term, js in grouped.items() if js} | {
        name: [j] for name, j in places.items()
    }


def places_of(results: "BayesianResults", wanted: str | Sequence[str]) -> list[int]:
    """Find the parameters of some terms, or some parameters by name."""
    names = results.model.exog_names
    known = {name: [j] for name, j in _testable_places(results).items()} | terms(results)
    # The factor "site" may be written "C(site)" in the formula.
    known = {
        term[2:].split(",")[0].removesuffix(")"): js
        for term, js in terms(results).items()
        if term[:2] == "C(" and ":" not in term
    } | known
    places = []
    for name in [wanted] if isinstance(wanted, str) else wanted:
        if name in names and name not in known:
            raise ValueError(f"Zero is no hypothesis for {name}, so it has no test.")
        if name not in known:
            raise ValueError(
                f"{name!r} is neither a term nor a parameter. {suggestion(name, known)}"
            )
        places += known[name]
    if not places:
        raise ValueError("Name at least one term or parameter to test.")
    return sorted(set(places))


def table_of_tests(tests: dict[str, TestResult]) -> pd.DataFrame:
    """Tabulate tests by term."""
    frame = pd.DataFrame(
        [test[:3] for test in tests.values()], list(tests), ["statistic", "df", "pvalue"]
    )
    frame.attrs["test"] = next((test.name for test in tests.values()), "")
    return frame
