"""Each job, for bayeff and for its peer. Model construction is part of every job."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import simulated

import bayeff as bf


class Job(NamedTuple):
    """Functions that return the same numbers, to within `tolerance`. The quickest peer counts."""

    ours: Callable
    peers: dict[str, Callable]
    tolerance: float
    effective_draws: bool = False
    """Whether each function also returns an effective sample size, to divide its time by."""


def _firthmodels(backend):
    from firthmodels import FirthLogisticRegression

    return FirthLogisticRegression(backend=backend, fit_intercept=False)


def _both_backends(function):
    return {
        f"firthmodels ({backend})": partial(function, backend) for backend in ("numba", "numpy")
    }


def firth_fit(rows, columns, random):
    endog, exog = simulated.logistic(rows, columns, random)

    def ours():
        results = bf.LogisticGLM(endog, exog).fit()
        results.bse  # noqa: B018
        return results.params

    return Job(
        ours, _both_backends(lambda backend: _firthmodels(backend).fit(exog, endog).coef_), 1e-3
    )


def formula_fit(rows, random):
    from firthmodels.adapters.statsmodels import FirthLogit

    frame, formula = simulated.with_factors(rows, random)

    def ours():
        results = bf.LogisticGLM.from_formula(formula, frame).fit()
        results.bse  # noqa: B018
        return np.sort(results.params)

    return Job(
        ours,
        {
            "firthmodels": lambda: np.sort(
                FirthLogit.from_formula(formula, frame).fit(pl=False).params
            )
        },
        1e-3,
    )


def profiles(rows, columns, random):
    endog, exog = simulated.logistic(rows, columns, random)

    def ours():
        results = bf.LogisticGLM(endog, exog).fit()
        return np.column_stack([results.conf_int(method="profile"), results.pvalues])

    def peer(backend):
        fitted = _firthmodels(backend).fit(exog, endog).lrt()
        return np.column_stack([fitted.conf_int(method="pl"), fitted.lrt_pvalues_])

    return Job(ours, _both_backends(peer), 2e-3)


def sampling(rows, columns, random):
    import nutpie
    import pymc
    from arviz_stats.base import array_stats
    from pytensor import tensor

    if rows is None:
        data = bf.datasets.endometrial()
        endog, exog = data.HG.to_numpy(), np.column_stack([np.ones(79), data[["NV", "PI", "EH"]]])
    else:
        endog, exog = simulated.logistic(rows, columns, random)
    with pymc.Model() as model:
        beta = pymc.Flat("beta", shape=exog.shape[1])
        eta = tensor.dot(exog, beta)
        weight = tensor.sigmoid(eta) * tensor.sigmoid(-eta)
        factor = tensor.linalg.cholesky(tensor.dot(exog.T * weight, exog), on_error="nan")
        pymc.Potential("jeffreys", tensor.log(tensor.diagonal(factor)).sum())
        pymc.Bernoulli("y", logit_p=eta, observed=endog)
    compiled = nutpie.compile_pymc_model(model)
    se = bf.LogisticGLM(endog, exog).fit().bse.to_numpy()

    def ours():
        posterior = bf.LogisticGLM(endog, exog).fit().posterior
        return posterior.mean() / se, posterior.diagnostics["ess_bulk"].min()

    def peer():
        draws = (
            nutpie.sample(compiled, chains=4, seed=1, progress_bar=False).posterior["beta"].values
        )
        return draws.mean(axis=(0, 1)) / se, array_stats.ess(draws, 0, 1).min()

    return Job(ours, {"nutpie": peer}, 0.25, effective_draws=True)


def sigmoid(plateaus, random):
    import psignifit

    x, successes, trials = simulated.levels(random, *((0.05, 0.95) if plateaus else (0, 1)))
    options = {"floor": "fit", "ceiling": "fit"} if plateaus else {}
    fixed = {"eta": 0} if plateaus else {"eta": 0, "lambda": 0, "gamma": 0}

    def ours():
        results = bf.Sigmoid(successes, x, trials=trials, scale="linear", **options).fit()
        return results.threshold(0.5, relative=True)[["lower", "upper"]].iloc[0]

    def peer():
        data = np.column_stack([x, successes, trials])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fitted = psignifit.psignifit(
                data, sigmoid="logistic", experiment_type="yes/no", fixed_parameters=dict(fixed)
            )
        return fitted.confidence_intervals["threshold"]["0.95"]

    # The two have different priors, so they agree only roughly.
    return Job(ours, {"psignifit": peer}, 0.15)


def ranking(items, count, flat, random):
    import evalica

    frame = simulated.games(items, count, random)
    winners = np.where(frame.won, evalica.Winner.X, evalica.Winner.Y).tolist()
    winners = [evalica.Winner(winner) for winner in winners]

    def ours():
        prior = bf.FlatPrior() if flat else None
        return bf.BradleyTerry.from_formula("won ~ pair(a, b)", frame, prior=prior).fit().params

    def peer():
        strengths = np.log(evalica.bradley_terry(frame.a, frame.b, winners).scores.sort_index())
        return strengths - strengths.mean()

    return Job(ours, {"evalica": peer}, 5e-3)


def many_fits(count, random):
    endog, exog = simulated.logistic(100, 5, random)
    model = bf.LogisticGLM(endog, exog)
    responses = model.simulate(model.fit().params, count)

    def peer(backend):
        return [_firthmodels(backend).fit(exog, response).coef_ for response in responses]

    return Job(
        lambda: bf.LogisticGLM(endog, exog).fit_many(responses).params, _both_backends(peer), 2e-3
    )


JOBS = [
    ("Firth fit with bse, 100 x 5", 1, partial(firth_fit, 100, 5)),
    ("Firth fit with bse, 1,000 x 20", 2, partial(firth_fit, 1000, 20)),
    ("Firth fit with bse, 10,000 x 50", 2, partial(firth_fit, 10_000, 50)),
    ("Firth fit with bse, 20,000 x 200", 2, partial(firth_fit, 20_000, 200)),
    ("Firth fit with bse, 100,000 x 20", 2, partial(firth_fit, 100_000, 20)),
    ("Firth fit with bse, 1,000,000 x 20", 4, partial(firth_fit, 1_000_000, 20)),
    ("Formula with string factors, 1,000 x 20", 2, partial(formula_fit, 1000)),
    ("Formula with string factors, 1,000,000 x 20", 2, partial(formula_fit, 1_000_000)),
    ("Profile intervals and tests, 1,000 x 20", 4, partial(profiles, 1000, 20)),
    ("Profile intervals and tests, 10,000 x 50", 4, partial(profiles, 10_000, 50)),
    ("Sampling, per 1,000 ESS, endometrial", 30, partial(sampling, None, None)),
    ("Sampling, per 1,000 ESS, 1,000 x 20", 30, partial(sampling, 1000, 20)),
    ("Sampling, per 1,000 ESS, 1,000 x 50", 30, partial(sampling, 1000, 50)),
    ("Sigmoid and threshold, 9 levels", 5, partial(sigmoid, False)),
    ("Sigmoid with floor and ceiling", 2, partial(sigmoid, True)),
    ("BradleyTerry, 200 items, 1,000,000 games", 10, partial(ranking, 200, 1_000_000, False)),
    ("BradleyTerry, flat, 2,000 items, 200,000 games", 2, partial(ranking, 2000, 200_000, True)),
    ("10,000 fits of 100 x 5", 20, partial(many_fits, 10_000)),
]
