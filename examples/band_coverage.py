"""Measure by simulation how often a sigmoid's 90% band covers the true curve, with 50 trials.

The band is pointwise: it should hold the true efficiency 90% of the time at each strength, and
holds the whole curve less often. Each simulated experiment draws new strengths and outcomes.
Writes band_coverage.png.

Usage: python band_coverage.py [experiments]
"""

import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit, logit

import bayeff as bf

TRIALS, STEEPNESS = 50, 3.0
EFFICIENCIES = np.array([0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98])
STRENGTHS = np.exp(logit(EFFICIENCIES) / STEEPNESS)


def experiment(random):
    """Return whether one simulated experiment's band holds the truth at each of STRENGTHS."""
    strength = random.lognormal(0, 1, TRIALS)
    found = random.random(TRIALS) < expit(STEEPNESS * np.log(strength))
    band = bf.Sigmoid(found, strength).fit().efficiency_quantiles(STRENGTHS, q=[0.05, 0.95])
    return (band[0.05] <= EFFICIENCIES) & (band[0.95] >= EFFICIENCIES)


def with_error(values):
    return f"{values.mean():.3f} +/- {values.sem():.3f}"


def plot(covered):
    figure, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    ax.axhline(0.9, color="black", linestyle="--", linewidth=1, label="Nominal")
    label = f"{len(covered):,} simulated experiments, ± 2 Monte Carlo errors"
    ax.errorbar(EFFICIENCIES, covered.mean(), 2 * covered.sem(), fmt="o", c="#0072B2", label=label)
    ax.set(xscale="logit", xlabel="True efficiency", ylabel="Coverage of the 90% band")
    ax.set_xticks(EFFICIENCIES, map(str, EFFICIENCIES))
    ax.set_ylim(top=1)
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="upper left")
    return figure


def main(experiments=300):
    random = np.random.default_rng(0)
    with warnings.catch_warnings(record=True) as caught:
        # An experiment may fail the test of fit by chance. It stays in the count.
        warnings.simplefilter("always", bf.InferenceWarning)
        rows = [experiment(random).to_numpy(float) for _ in range(experiments)]
    covered = pd.DataFrame(rows, columns=EFFICIENCIES)
    print(f"{experiments:,} simulated experiments of {TRIALS} trials; warnings: {len(caught)}")
    print("Coverage of the 90% band, with its Monte Carlo standard error:")
    for efficiency, column in covered.items():
        print(f"  where the efficiency is {efficiency:.2f}: {with_error(column)}")
    print("  on average:", with_error(covered.mean(axis=1)))
    print("  at all nine strengths at once:", with_error(covered.min(axis=1)))
    plot(covered).savefig("band_coverage.png", dpi=200)
    print("\nWrote band_coverage.png")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
