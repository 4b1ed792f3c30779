"""Sample a posterior from its gradient alone, where the exact answer is known.

Example 1 of Ruli, Ventura and Sartori (2019): five simulated Poisson counts with rate 2.5, and a
Gamma prior with shape 1.6 and scale 2.5. The model gets only the prior's gradient, so Rao's and
Taylor's approximations and the default sampler can be checked against the exact Gamma posterior.
Writes br_poisson_gamma.png.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import bayeff as bf

SHAPE, SCALE = 1.6, 2.5
STEPS = [0.05, 0.1, 0.2, 0.4, 0.8, 1.6]
COLORS = {"rao": "#D55E00", "taylor": "#009E73", "default": "#0072B2"}


def gamma_gradient(rate):
    return (SHAPE - 1) / rate - 1 / SCALE


def describe(exact, posteriors):
    levels = [0.025, 0.5, 0.975]
    rows = {"exact": [exact.mean(), exact.std(), *exact.ppf(levels), 0.0]}
    for name, posterior in posteriors.items():
        rate = posterior.draws["Intercept"]
        error = posterior.diagnostics.loc["Intercept", "mcse"]
        rows[name] = [rate.mean(), rate.std(), *rate.quantile(levels), error]
    return pd.DataFrame(rows, ["mean", "sd", "2.5%", "50%", "97.5%", "MC error of mean"]).T


def ratio_errors(result, exact):
    """Return the median error of each log ratio over a grid of rates, by the size of the step."""
    old = np.linspace(0.1, 7, 100)
    errors = pd.DataFrame(index=pd.Index(STEPS, name="step (se)"), columns=COLORS, dtype=float)
    for step in STEPS:
        new = old + step * result.bse["Intercept"]
        truth = exact.logpdf(new) - exact.logpdf(old)
        for name, method in {"rao": "rao", "taylor": "taylor", "default": "exact"}.items():
            ratio = result.log_posterior_ratio(new, old, method=method)
            errors.loc[step, name] = np.median(np.abs(ratio - truth))
    return errors


def plot(exact, posteriors, errors):
    figure, axes = plt.subplots(2, 2, figsize=(7.5, 5.6), layout="constrained")
    *panels, last = axes.flat
    rate = np.linspace(0, 7, 300)
    for ax, (name, posterior) in zip(panels, posteriors.items(), strict=True):
        ax.hist(posterior.draws["Intercept"], rate[::6], density=True, color=COLORS[name])
        ax.plot(rate, exact.pdf(rate), color="black", label="Exact")
        ax.set(title=name.capitalize(), xlabel="Rate", ylabel="Posterior density")
        ax.set_ylim(0, 1.2 * exact.pdf(rate).max())
    panels[0].legend(frameon=False)
    for name, marker in {"rao": "o", "taylor": "s"}.items():
        last.loglog(errors[name], marker=marker, color=COLORS[name], label=name.capitalize())
    last.set(title="Error of the log ratio", xlabel="Step (standard errors)")
    last.set_ylabel("Median absolute error")
    last.set_xticks(STEPS, map(str, STEPS))
    last.minorticks_off()
    last.legend(frameon=False)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def main():
    data = pd.DataFrame({"count": np.random.default_rng(1).poisson(2.5, 5)})
    prior = bf.GradientPrior(gamma_gradient, vectorized=True)
    result = bf.PoissonGLM.from_formula("count ~ 1", data, link="identity", prior=prior).fit()
    exact = stats.gamma(SHAPE + data["count"].sum(), scale=1 / (len(data) + 1 / SCALE))
    posteriors = {
        "rao": result.sample(100_000, "rao"),
        "taylor": result.sample(100_000, "taylor", step=0.8),
        "default": result.sample(100_000),
    }
    errors = ratio_errors(result, exact)
    print("Simulated counts:", *data["count"])
    print("\nPosterior of the rate:", describe(exact, posteriors).round(3), sep="\n")
    print("\nMedian absolute error of the log-posterior ratio, for rates from 0.1 to 7:")
    print(errors.to_string(float_format="{:.1e}".format))
    plot(exact, posteriors, errors).savefig("br_poisson_gamma.png", dpi=200)
    print("\nWrote br_poisson_gamma.png")


if __name__ == "__main__":
    main()
