"""Sample a posterior of awkward shape: a logistic regression with complete separation.

After Example 3 of Ruli, Ventura and Sartori (2019), on 20 simulated rows whose response is 1 just
where x is positive. They saw signs of two modes in Rao's approximation. Here its modes are found
from its density, not from draws; their number depends on how x is spaced. Quadrature gives the
quantiles that each sampler should reach: a chain can miss a whole mode and still have a good R-hat.
Writes br_separation.png.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import ndimage, optimize

import bayeff as bf

COLORS = {"metropolis": "#CC79A7", "rao": "#D55E00", "taylor": "#009E73", "default": "#0072B2"}
LEVELS = [0.025, 0.5, 0.975]

# The grid fans out as the posterior does. A negative slope has next to no mass.
FAN, SLOPE = np.meshgrid(np.linspace(-0.7, 0.7, 301), np.geomspace(0.5, 1500, 300))
INTERCEPT = FAN * (SLOPE + 10)
CELL_AREA = SLOPE * (SLOPE + 10)
GRID = np.stack([INTERCEPT, SLOPE], axis=-1)


def fit(x):
    return bf.LogisticGLM.from_formula("y ~ x", pd.DataFrame({"x": x, "y": x > 0})).fit()


def log_density(result, method):
    """Return the exact or Rao's log-density on the grid, less its value at the MAP."""
    ratio = result.log_posterior_ratio(GRID.reshape(-1, 2), result.params, method)
    return ratio.reshape(SLOPE.shape)


def modes(result, method, height):
    """Climb from each peak of the grid within e^-10 of the MAP, and return the distinct summits."""

    def depth(point):
        return -result.log_posterior_ratio(point, result.params, method)

    summits = []
    for start in GRID[(height == ndimage.maximum_filter(height, 5)) & (height > -10)]:
        found = optimize.minimize(depth, start, method="Nelder-Mead")
        if not any(np.allclose(found.x, other[:2], atol=0.05) for other in summits):
            summits.append([*found.x, np.exp(-found.fun)])
    return pd.DataFrame(summits, columns=["Intercept", "x", "density / MAP's"])


def slope_quantiles(height):
    mass = (np.exp(height) * CELL_AREA).sum(axis=1)
    return np.interp(LEVELS, (mass.cumsum() - mass / 2) / mass.sum(), SLOPE[:, 0])


def sample(result):
    """Run each sampler. Random walks mix badly here, which the table's ESS and R-hat will show."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The chains have not mixed", bf.InferenceWarning)
        walks = {name: result.sample(60_000, name) for name in ["metropolis", "rao", "taylor"]}
    return walks | {"default": result.posterior}


def describe(heights, posteriors):
    rows = {}
    for name, height in heights.items():
        rows[f"{name} by quadrature"] = [*slope_quantiles(height), np.nan, np.nan, np.nan]
    for name, posterior in posteriors.items():
        checks = posterior.diagnostics.loc["x", ["ess_bulk", "r_hat"]]
        rows[name] = [*posterior.quantile(LEVELS)["x"], len(posterior.draws), *checks]
    columns = ["2.5%", "50%", "97.5%", "draws", "ESS", "R-hat"]
    table = pd.DataFrame(rows, columns).T
    formats = dict.fromkeys(["draws", "ESS"], "{:,.0f}".format)
    return table.to_string(na_rep="", formatters=formats, float_format="{:.2f}".format)


def plot(heights, summits, posteriors):
    figure, axes = plt.subplots(2, 2, figsize=(7.5, 7), sharex=True, sharey=True)
    figure.set_layout_engine("constrained")
    for ax, (name, posterior) in zip(axes.flat, posteriors.items(), strict=True):
        target = "rao" if name == "rao" else "exact"
        shown = posterior.draws.sample(3000, random_state=0)
        ax.scatter("Intercept", "x", data=shown, s=4, color=COLORS[name], alpha=0.5, linewidths=0)
        lines = {"colors": "black", "linewidths": 0.6, "linestyles": "-"}
        ax.contour(INTERCEPT, SLOPE, heights[target], [-6, -4, -2, -1], **lines)
        ax.plot("Intercept", "x", "k+", data=summits[target], markersize=8)
        density = "Rao's" if name == "rao" else "the exact"
        ax.set_title(f"{name.capitalize()} draws on {density} density", fontsize=10)
        ax.set(xlabel="Intercept", ylabel="Coefficient of x", xlim=(-25, 20), ylim=(0, 200))
        ax.spines[["top", "right"]].set_visible(False)
        ax.label_outer()
    note = "Simulated data. Crosses: modes. Contours: log-density 1, 2, 4 and 6 below the MAP's."
    figure.supxlabel(note, fontsize=9)
    return figure


def main():
    result = fit(np.abs(np.random.default_rng(2).normal(size=20)) * np.repeat([-1, 1], 10))
    heights = {method: log_density(result, method) for method in ["exact", "rao"]}
    summits = {method: modes(result, method, height) for method, height in heights.items()}
    print("Twenty simulated rows, with a normal x.")
    print("Modes of the exact posterior:", len(summits["exact"]))
    print("Modes of Rao's posterior:", len(summits["rao"]))
    print(summits["rao"].round(2).to_string(index=False))
    even = fit(np.linspace(-1, 1, 20))
    print("Rao's modes if x is evenly spaced:", len(modes(even, "rao", log_density(even, "rao"))))

    posteriors = sample(result)
    print("\nThe coefficient of x:", describe(heights, posteriors), sep="\n")
    plot(heights, summits, posteriors).savefig("br_separation.png", dpi=200)
    print("\nWrote br_separation.png")


if __name__ == "__main__":
    main()
