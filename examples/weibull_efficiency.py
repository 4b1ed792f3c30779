"""Fit an efficiency curve of your own, by writing one method.

The data are simulated: 80 inspections of cracks, each found with a probability that is a Weibull
function of its length. Writes weibull_efficiency.png.
"""

import numpy as np
import pandas as pd

import bayeff as bf

SCALE, SHAPE = 2.0, 2.5


class WeibullEfficiency(bf.EfficiencyModel):
    start = {"scale": 1.0, "shape": 1.0}
    bounds = {"scale": (0, None), "shape": (0, None)}

    def curve(self, x, scale, shape):
        return 1 - np.exp(-((x / scale) ** shape))


def true_efficiency(length):
    return 1 - np.exp(-((length / SCALE) ** SHAPE))


def simulate(seed=1):
    random = np.random.default_rng(seed)
    length = random.uniform(0.3, 4, 80)
    return pd.DataFrame({"length": length, "found": random.random(80) < true_efficiency(length)})


def main():
    data = simulate()
    result = WeibullEfficiency.from_formula("found ~ length", data).fit()
    print(f"Simulated with scale {SCALE} and shape {SHAPE}.", result.summary(), sep="\n\n")

    figure = result.plot_efficiency()
    ax = figure.axes[0]
    length = np.linspace(data["length"].min(), data["length"].max(), 200)
    ax.plot(length, true_efficiency(length), "--", color="black", label="True curve")
    ax.set(xlabel="Simulated crack length (mm)", ylabel="Probability of detection")
    ax.legend(frameon=False, fontsize=9, loc="center right")
    figure.savefig("weibull_efficiency.png", dpi=200)
    print("\nWrote weibull_efficiency.png")


if __name__ == "__main__":
    main()
