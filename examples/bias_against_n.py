"""Show the bias falling as 1/n for maximum likelihood and Jeffreys' prior, and as 1/n^2 for BR.

The model is a probit regression, which is not canonical, with n/3 trials at each of x = -1, 0, 1.
Simulation noise would swamp so small a bias, so the expectation is a sum over the possible
outcomes, leaving out only those with probability under 1e-13.

Separated outcomes have an infinite maximum-likelihood estimate, so its bias is conditional on its
being finite. Their probability, among the outcomes summed, is printed. The two priors always give
finite estimates. Writes bias_against_n.png.

Usage: python bias_against_n.py [most trials at each x, over 20]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import bayeff as bf

DESIGN = pd.DataFrame({"Intercept": 1.0, "x": [-1.0, 0.0, 1.0]})
TRUTH = pd.Series({"Intercept": 0.0, "x": 0.5})
PRIORS = {"MLE": bf.FlatPrior(), "Jeffreys": bf.JeffreysPrior(), "BR": bf.BRPrior()}


def outcomes(trials):
    """Return the possible counts of successes at the three x, and their probabilities."""
    counts = np.indices((trials + 1,) * 3).reshape(3, -1).T
    chance = stats.norm.cdf(DESIGN @ TRUTH)
    by_count = stats.binom.pmf(np.arange(trials + 1)[:, None], trials, chance)
    probability = by_count[counts, np.arange(3)].prod(axis=1)
    kept = probability > 1e-13
    return counts[kept], probability[kept]


def biases(trials):
    """Return each estimator's bias in the slope, and the probability of an infinite MLE."""
    counts, probability = outcomes(trials)
    row = {}
    for name, prior in PRIORS.items():
        likeliest = counts[probability.argmax()]
        model = bf.LogisticGLM(likeliest, DESIGN, trials=trials, link="probit", prior=prior)
        fits = model.fit_many(counts)
        # Any other failure is a NaN, and shows in the result.
        finite = ~fits.infinite.to_numpy()
        slopes = fits.params["x"].to_numpy()
        row[name] = np.average(slopes[finite], weights=probability[finite]) - TRUTH["x"]
        if name == "MLE":
            infinite = probability[~finite].sum()
    return row | {"P(infinite MLE)": infinite, "P(left out)": 1 - probability.sum()}


def log_log_slope(bias):
    return np.polyfit(np.log(bias.index), np.log(bias.abs()), 1)[0]


def plot(table):
    figure, ax = plt.subplots(figsize=(5.5, 4), layout="constrained")
    for name, color, marker in zip(PRIORS, ["#D55E00", "#009E73", "#0072B2"], "s^o", strict=True):
        label = f"{name}, slope {log_log_slope(table[name]):.2f}"
        ax.loglog(table[name].abs(), marker=marker, color=color, label=label)
    ax.set(xlabel="Trials, n", ylabel="Absolute bias of the probit coefficient")
    ax.set_xticks(table.index, map(str, table.index))
    ax.set_xticks([], minor=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return figure


def main(most=80):
    sizes = np.geomspace(20, most, 4).round().astype(int)
    table = pd.DataFrame(map(biases, sizes), pd.Index(3 * sizes, name="n"))
    print(f"Bias of the coefficient of x, whose true value is {TRUTH['x']}:")
    print(table.to_string(float_format="{:.2e}".format))
    print("The MLE's bias is conditional on its being finite.")
    print("\nSlope of log |bias| against log n:")
    for name in PRIORS:
        print(f"  {name}: {log_log_slope(table[name]):.2f}")
    plot(table).savefig("bias_against_n.png", dpi=200)
    print("\nWrote bias_against_n.png")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
