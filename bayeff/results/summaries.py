"""The contents of a fit's summary."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from bayeff.errors import listing, signed
from bayeff.reporting.summary import Summary, Table, interval_headings, number
from bayeff.results.posterior import Posterior

if TYPE_CHECKING:
    from bayeff.results.base import BayesianResults

_HEADINGS = {"estimate": "MAP", "bias_corrected": "bias-corr.", "se": "std err"}


def uses_posterior(method: str) -> bool:
    """Say whether a kind of interval comes from the posterior."""
    return method in ("posterior", "hpd")


def interval_name(results: "BayesianResults", method: str) -> str:
    """Name a kind of interval."""
    profile = (
        "adjusted score" if results._test_name.startswith("Adjusted") else "profile likelihood"
    )
    return {
        "posterior": "central credible",
        "hpd": "shortest credible",
        "profile": profile,
        "wald": "Wald",
    }[method]


def estimate_notes(results: "BayesianResults") -> list[str]:
    """Return the notes on separation, on bounds and on the bias correction."""
    names, signs, notes = np.asarray(results.model.exog_names), results._separation.signs, []
    if signs.any():
        notes.append(
            "The data are separated: the maximum-likelihood estimate is infinite for "
            f"{signed(names, signs)}. The prior decides how far that side of the interval reaches."
        )
    if results._fit.is_estimate and results._on_bounds.any():
        notes.append(
            f"The MAP of {listing(names[results._on_bounds])} is on a bound, where standard errors "
            "and Wald intervals do not apply."
        )
    return notes + [note for note in results._corrected[1:] if note]


def summary_frame(
    results: "BayesianResults", alpha: float, method: str, posterior: Posterior | None
) -> pd.DataFrame:
    """Gather the estimates with one kind of interval."""
    limits = results._limits(alpha, method, posterior)
    columns = {
        "estimate": results._params,
        "bias_corrected": results._bias_corrected,
        "se": results._bse,
    }
    if uses_posterior(method):
        posterior = posterior or results.posterior
        columns |= {
            "mean": posterior._moments[0],
            "sd": posterior._moments[1],
            "median": posterior.median().to_numpy(),
        }
    elif method == "profile":
        columns |= {"statistic": results._null_statistics, "pvalue": results.pvalues.to_numpy()}
    else:
        z = np.where(results._testable, results.tvalues, np.nan)
        columns |= {"statistic": z, "pvalue": 2 * special.ndtr(-np.abs(z))}
    return pd.DataFrame(
        columns | {"lower": limits[:, 0], "upper": limits[:, 1]}, results.model._index, copy=True
    )


def headed(frame: pd.DataFrame, alpha: float, method: str) -> pd.DataFrame:
    """Give a table's columns the headings that a summary prints."""
    tests = (
        {"statistic": "z", "pvalue": "P>|z|"}
        if method == "wald"
        else {"statistic": "chi2", "pvalue": "P>chi2"}
    )
    limits = (
        {}
        if method == "hpd"
        else dict(zip(("lower", "upper"), interval_headings(alpha), strict=True))
    )
    return frame.rename(columns=_HEADINGS | tests | limits)


def estimates_table(
    results: "BayesianResults", alpha: float, method: str, posterior: Posterior | None
) -> Table:
    """Return the table of parameters."""
    frame = summary_frame(results, alpha, method, posterior)
    if uses_posterior(method):
        frame = frame.drop(columns=["median"] if frame["mean"].notna().all() else ["mean", "sd"])
    frame = headed(frame.dropna(axis=1, how="all"), alpha, method)
    return Table(frame if results._fit_is_estimate else frame.drop(columns="MAP"))


def model_facts(results: "BayesianResults") -> list[tuple[str, str]]:
    """Return what a summary says of the model and the data."""
    model = results.model
    return [
        ("Formula", model.formula) if model.formula else ("Dep. variable", model.endog_names),
        ("Prior", repr(model.prior)),
        *model._facts(),
        *model._row_facts(),
        ("No. observations", f"{model.nobs:,}"),
        *model._outcomes.facts(),
        ("Log-likelihood", number(results.llf)),
        ("AIC, BIC", f"{results.aic:.2f}, {results.bic:.2f}"),
    ]


def summary(
    results: "BayesianResults", alpha: float, method: str, posterior: Posterior | None
) -> Summary:
    """Assemble the summary."""
    tables = results._tables(alpha, method, posterior)
    facts, notes = model_facts(results), list(results._fit_notes)
    if results._has_intervals:
        facts.append(("Intervals", f"{100 * (1 - alpha):g}% {interval_name(results, method)}"))
        if uses_posterior(method):
            posterior = posterior or results.posterior
            facts, notes = facts + posterior._facts(), notes + posterior.notes
        elif results._testable.any():
            facts.append(("P-values", "Wald test" if method == "wald" else results._test_name))
    return Summary(f"{type(results.model).__name__} results", facts, tables, notes)
