"""The solver, the search among modes, separation, and profiles."""

import numpy as np
import pytest
import statsmodels.api as sm
from oracles import highest, penalised_loglike
from scipy import optimize, special, stats
from support import close, endometrial, read, with_intercept

import bayeff as bf


def test_firths_estimate_adds_a_half_to_each_cell():
    results = bf.LogisticGLM([0, 6], with_intercept([1, 0]), trials=[18, 416]).fit()
    close(np.exp(results.params["x1"]), (0.5 / 18.5) / (6.5 / 410.5))
    assert any("direction" in note or "point that way" in note for note in results.notes)


def test_a_poisson_group_without_events_gets_half_of_one():
    model = bf.PoissonGLM([0, 7], np.eye(2), exposure=[120, 130])
    close(np.exp(model.fit().params), [0.5 / 120, 7.5 / 130])


@pytest.mark.parametrize("seed", range(25))
def test_the_highest_mode_is_found_with_a_skewed_covariate(seed):
    random = np.random.default_rng(seed)
    x = random.lognormal(0, 1.8, 14)
    y, exog = 1 * (random.random(14) < special.expit(2 * x - 2)), with_intercept(x)
    starts = [[-slope, slope] for slope in (0.01, 0.1, 0.5, 2, 8, 30)]
    best = highest(lambda params: penalised_loglike(y, exog, params), starts)[1]
    assert penalised_loglike(y, exog, bf.LogisticGLM(y, exog).fit().params) > best - 1e-6


@pytest.mark.parametrize(("rows", "columns"), [(40_000, 4), (3000, 90)])
def test_large_fits_solve_firths_equations(rows, columns):
    random = np.random.default_rng(0)
    exog = with_intercept(*random.standard_normal((columns - 1, rows)))
    y = random.random(rows) < special.expit(exog[:, 1] - 2)
    p = special.expit(exog @ bf.LogisticGLM(y, exog).fit().params.to_numpy())
    leverage = (np.linalg.qr(exog * np.sqrt(p * (1 - p))[:, None])[0] ** 2).sum(axis=1)
    close(exog.T @ (y - p + leverage * (0.5 - p)), 0, atol=1e-4)


def test_a_factor_of_many_levels_has_each_levels_own_estimate():
    random = np.random.default_rng(0)
    level = random.integers(80, size=1500)
    y = random.random(1500) < 0.1
    results = bf.LogisticGLM.from_formula("y ~ C(level) - 1", {"y": y, "level": level}).fit()
    close(special.expit(results.params), (np.bincount(level, y) + 0.5) / (np.bincount(level) + 1))


@pytest.mark.parametrize(
    "prior", [stats.t(3, scale=2.5), stats.laplace(scale=0.5), stats.norm(1, 2)]
)
def test_a_scipy_prior_leaves_the_intercept_flat(prior):
    model = endometrial(prior=prior)

    def log_posterior(params):
        return model.loglike(params) + prior.logpdf(params[1:]).sum()

    found = model.fit().params.to_numpy()
    polished = optimize.minimize(lambda p: -log_posterior(p), found + 0.01, method="Nelder-Mead")
    assert log_posterior(found) > -polished.fun - 1e-6


def test_a_mode_on_a_priors_bound_is_said_to_be():
    results = endometrial(prior={"NV": stats.uniform(-3, 6)}).fit()
    assert results.params["NV"] == 3
    assert any("NV is on a bound" in note for note in results.notes)


def test_an_unconverged_fit_returns_nothing():
    with pytest.raises(bf.ConvergenceError, match="maxiter=1"):
        endometrial().fit(start_params=[20, -20, 1, 5], maxiter=1)


def test_separation_is_signed_and_refused_under_a_flat_prior():
    assert endometrial().fit().separation.to_dict() == {"Intercept": 0, "NV": 1, "PI": 0, "EH": 0}
    with pytest.raises(bf.ImproperPosteriorError, match=r"NV \(\+inf\)"):
        endometrial(prior=bf.FlatPrior()).fit()
    counts = bf.PoissonGLM([3, 1, 0, 0], with_intercept([0, 0, 1, 1])).fit()
    assert counts.separation.tolist() == [0, -1]


def test_one_overlapping_pair_is_not_separation():
    x = np.array([-3, -2, -1, 1e-6, -1e-6, 1, 2, 3])
    assert not bf.LogisticGLM([0] * 4 + [1] * 4, with_intercept(x)).fit().separation.any()


def test_the_comparison_shows_the_limit_of_the_likelihood():
    table = endometrial().fit().compare_frequentist().to_frame().loc["MLE"]
    rest = bf.datasets.endometrial().query("NV == 0")
    expected = sm.GLM.from_formula("HG ~ PI + EH", rest, family=sm.families.Binomial()).fit()
    assert table.loc["NV", "estimate"] == np.inf
    close(table.drop("NV")["estimate"], expected.params)
    close(table.drop("NV")["se"], expected.bse, rtol=1e-4)


def test_a_profile_follows_the_highest_branch():
    data = read("wide_separated")
    y, exog = data.y.to_numpy(), with_intercept(*data.drop(columns="y").to_numpy().T)
    results = bf.LogisticGLM(y, exog).fit()
    top, limit = penalised_loglike(y, exog, results.params), results.conf_int(method="profile")[1]

    def drop(start):
        rest, _ = highest(lambda p: penalised_loglike(y, exog, np.insert(p, 3, limit["x3"])), start)
        return 2 * (top - penalised_loglike(y, exog, np.insert(rest, 3, limit["x3"])))

    random, mode = np.random.default_rng(0), np.delete(results.params.to_numpy(), 3)
    assert drop(mode * 2 + random.standard_normal((12, 14))) > stats.chi2.isf(0.05, 1) - 0.01


def test_a_mode_and_its_profile_on_the_edge_of_the_identity_link():
    y, x = np.array([0, 0, 3, 5, 9]), np.arange(5)
    results = bf.PoissonGLM(y, with_intercept(x), link="identity").fit()
    close(results.params, [0, 1.7], atol=1e-6)

    def beyond_cutoff(slope):
        intercepts = np.linspace(1e-9, 3, 3001)[:, None]
        best = stats.poisson.logpmf(y, intercepts + slope * x).sum(axis=1).max()
        return 2 * (results.llf - best) - stats.chi2.isf(0.05, 1)

    expected = [optimize.brentq(beyond_cutoff, 1.7, far) for far in (0.1, 5)]
    close(results.conf_int(method="profile").loc["x1"], expected, rtol=1e-3)
    assert np.isnan(results.pvalues["const"])
    assert (results.samples["const"] > 0).all()
