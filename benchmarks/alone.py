"""Time the jobs that have no peer, once each, and print them beside their budgets.

python benchmarks/alone.py [--seed N] [words that a job's name must contain]
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import simulated
from run import chosen, show

import bayeff as bf


def summary(rows, columns, random, link="logit", **shape):
    endog, exog = simulated.logistic(rows, columns, random, **shape)
    return lambda: bf.LogisticGLM(endog, exog, link=link).fit().summary()


def report(results):
    results.summary()
    with tempfile.TemporaryDirectory() as folder:
        return f"{results.report(Path(folder) / 'report.html').stat().st_size / 1e6:.1f} MB"


def large_report(random):
    endog, exog = simulated.logistic(1_000_000, 20, random)
    return lambda: report(bf.LogisticGLM(endog, exog).fit())


def endometrial(link, finish, random):
    data = bf.datasets.endometrial()
    return lambda: finish(bf.LogisticGLM.from_formula("HG ~ NV + PI + EH", data, link=link).fit())


def factor(random):
    frame, formula = simulated.with_factors(20_000, random, levels=[300], numeric=3)
    return lambda: bf.LogisticGLM.from_formula(formula, frame).fit().summary()


def separated(random):
    exog = simulated.logistic(40, 10, random)[1]
    return lambda: bf.LogisticGLM(exog[:, 1] + exog[:, 2] > 0, exog).fit().summary()


def peak_memory(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def fit_memory(random):
    endog, exog = simulated.logistic(1_000_000, 20, random)

    def job():
        peak = peak_memory(lambda: bf.LogisticGLM(endog, exog).fit().bse)
        return f"{peak / exog.nbytes:.2f} of the design's memory"

    return job


def sigmoid(trials, random):
    x = random.lognormal(size=trials)
    found = random.random(trials) < x**2 / (1 + x**2)

    def job():
        return bf.Sigmoid(found, x).fit().threshold([0.5, 0.9])

    return job if trials < 1000 else lambda: f"{peak_memory(job) / 1e6:.0f} MB"


def cells(random):
    trials = random.integers(1, 200, 100_000)
    data = {"k": random.binomial(trials, 0.9), "n": trials, "cell": np.arange(100_000)}
    return lambda: bf.Binomial.from_formula("k ~ cell", data, trials="n").fit().summary()


def ranking(random):
    games = simulated.games(334, 50_000, random)
    return lambda: bf.BradleyTerry.from_formula("won ~ pair(a, b)", games).fit().ranking()


def huge_ranking(random):
    games, prior = simulated.games(100_000, 5_000_000, random), bf.NormalPrior(0, 1)

    def job():
        return bf.BradleyTerry.from_formula("won ~ pair(a, b)", games, prior=prior).fit()

    return lambda: f"{peak_memory(job) / 1e6:.0f} MB"


JOBS = [
    ("Endometrial, summary", 0.1, partial(endometrial, "logit", bf.BayesianResults.summary)),
    (
        "Endometrial, probit summary",
        0.5,
        partial(endometrial, "probit", bf.BayesianResults.summary),
    ),
    ("Endometrial, report", 3, partial(endometrial, "logit", report)),
    ("Fit, 1,000,000 x 20", None, fit_memory),
    ("Summary, 1,000,000 x 20", 10, partial(summary, 1_000_000, 20)),
    ("Summary and report, 1,000,000 x 20", 40, large_report),
    ("Summary, 100,000 x 20", None, partial(summary, 100_000, 20)),
    ("Summary, 10,000 x 20", None, partial(summary, 10_000, 20)),
    ("Summary, 5,000 x 200", 10, partial(summary, 5000, 200)),
    ("Summary, probit, 10,000 x 20", 10, partial(summary, 10_000, 20, link="probit")),
    ("Summary, 0.1% events, 100,000 x 20", None, partial(summary, 100_000, 20, rate=0.001)),
    (
        "Summary, correlation 0.99, 10,000 x 50",
        None,
        partial(summary, 10_000, 50, correlation=0.99),
    ),
    ("Summary, 300-level factor, 20,000 rows", None, factor),
    ("Summary, completely separated, 40 x 10", None, separated),
    ("Sigmoid and thresholds, 50 trials", 0.02, partial(sigmoid, 50)),
    ("Sigmoid and thresholds, 1,000,000 trials", None, partial(sigmoid, 1_000_000)),
    ("Binomial summary, 100,000 cells", 1, cells),
    ("Ranking with intervals, 334 items, 50,000 games", None, ranking),
    ("Normal-prior MAP, 100,000 items, 5,000,000 games", 30, huge_ranking),
]


def import_overhead():
    clock = "time.perf_counter()"
    code = f"import time, statsmodels.base.model; t = {clock}; import bayeff; print({clock} - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))


def main():
    print("| Job | Time | Budget | Also |\n|:--|--:|--:|:--|")
    print(f"| Import, beyond statsmodels | {show(import_overhead())} | 200 ms | |")
    report(bf.Binomial(1, 2).fit())  # Imports the libraries that load on first use.
    bf.LogisticGLM([0, 1], [1, 1]).fit().summary()
    for name, budget, job in chosen(JOBS, __doc__):
        start = time.perf_counter()
        result = job()
        seconds, remark = time.perf_counter() - start, result if isinstance(result, str) else ""
        verdict = show(budget) + ", missed" * (seconds > budget) if budget else ""
        print(f"| {name} | {show(seconds)} | {verdict} | {remark} |", flush=True)


if __name__ == "__main__":
    main()
