"""Simulated data for the benchmarks."""

import numpy as np
import pandas as pd
from scipy.special import expit


def logistic(rows, columns, random, rate=0.5, correlation=0.0):
    """Return a response and a design whose first column is the intercept."""
    exog = random.standard_normal((rows, columns))
    if correlation:
        exog = (1 - correlation) ** 0.5 * exog + correlation**0.5 * exog[:, :1]
    exog[:, 0] = 1
    coefficients = random.standard_normal(columns) / columns**0.5
    coefficients[0] += np.log(rate / (1 - rate))
    return 1.0 * (random.random(rows) < expit(exog @ coefficients)), exog


def with_factors(rows, random, levels=(8, 5), numeric=8):
    """Return a frame with string factors, and its formula."""
    frame = pd.DataFrame({f"x{j}": random.standard_normal(rows) for j in range(numeric)})
    predictor = frame.to_numpy() @ random.normal(0, 0.3, numeric)
    for j, count in enumerate(levels):
        codes = random.integers(count, size=rows)
        frame[f"g{j}"] = np.array([f"level {k:03}" for k in range(count)])[codes]
        predictor += random.normal(0, 0.5, count)[codes]
    formula = "y ~ " + " + ".join(frame.columns)
    return frame.assign(y=1 * (random.random(rows) < expit(predictor))), formula


def games(items, count, random):
    """Return a frame of games between named items."""
    strengths, names = (
        random.normal(0, 0.7, items),
        np.array([f"item {k:06}" for k in range(items)]),
    )
    first = random.integers(items, size=count)
    second = (first + random.integers(1, items, size=count)) % items
    won = random.random(count) < expit(strengths[first] - strengths[second])
    return pd.DataFrame({"a": names[first], "b": names[second], "won": 1 * won})


def levels(random, floor=0.0, ceiling=1.0, trials=40):
    """Return strengths, successes and trials at nine levels."""
    x = np.linspace(1, 9, 9)
    return (
        x,
        random.binomial(trials, floor + (ceiling - floor) * expit(1.2 * (x - 5))),
        np.full(9, trials),
    )
