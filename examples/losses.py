"""Estimate a tail quantile from 15 simulated losses, with a Weibull model of your own.

The default prior removes the first-order bias of the shape and the scale. That does not carry over
to a function of them, so the 99% quantile gets a correction of its own. Writes losses.png.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import bayeff as bf

TRUTH = {"shape": 0.9, "scale": 10.0}


class WeibullLosses(bf.DistributionModel):
    start = {"shape": 1.0, "scale": 10.0}
    bounds = {"shape": (0, None), "scale": (0, None)}

    def distribution(self, x, shape, scale):
        return stats.weibull_min(shape, scale=scale)


def tail_quantile(params):
    return stats.weibull_min.ppf(0.99, params["shape"], scale=params["scale"])


def plot(draws, estimates):
    figure, ax = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
    edges = np.geomspace(*np.quantile(draws, [0, 0.99]), 30)
    share = np.histogram(draws, edges)[0] / len(draws)
    ax.stairs(share, edges, fill=True, color="#56B4E9", alpha=0.5, label="Posterior")
    lines = {
        "True value": ("#000000", ":"),
        "At the MAP": ("#D55E00", "--"),
        "Bias-corrected": ("#0072B2", "-"),
    }
    for name, (color, dashes) in lines.items():
        ax.axvline(estimates[name], color=color, linestyle=dashes, label=name)
    ax.set(xscale="log", xlabel="99% quantile of the simulated losses", ylabel="Share of draws")
    ax.set_xticks([30, 50, 100, 200, 500], ["30", "50", "100", "200", "500"])
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return figure


def main():
    losses = TRUTH["scale"] * np.random.default_rng(1).weibull(TRUTH["shape"], 15)
    result = WeibullLosses(losses).fit()
    likelihood = WeibullLosses(losses, prior=bf.FlatPrior()).fit()
    print("Simulated losses:", *np.sort(losses).round(1))
    print("", result.summary(), sep="\n")

    estimates = {
        "True value": tail_quantile(TRUTH),
        "Maximum likelihood": tail_quantile(likelihood.params),
        "At the MAP": tail_quantile(result.params),
        "Bias-corrected": result.correct_bias(func=tail_quantile),
    }
    draws = tail_quantile(result.samples)
    lower, upper = np.quantile(draws, [0.025, 0.975])
    print("\n99% quantile of the losses:", pd.Series(estimates).round(1).to_string(), sep="\n")
    print(f"95% credible interval: {lower:.1f} to {upper:.1f}")
    plot(draws, estimates).savefig("losses.png", dpi=200)
    print("\nWrote losses.png")


if __name__ == "__main__":
    main()
