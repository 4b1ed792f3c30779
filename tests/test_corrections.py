"""Corrective bias reduction, against unbiased estimators that are known."""

import numpy as np
import pytest
from support import LOSSES, Exponential, close, endometrial, with_intercept

import bayeff as bf


def rate():
    return Exponential(LOSSES, prior=bf.FlatPrior()).fit()


def test_each_method_removes_the_known_bias_of_a_rate():
    mle, size = 1 / LOSSES.mean(), len(LOSSES)
    close(rate().correct_bias(), [mle * (1 - 1 / size)], rtol=1e-5)
    error = mle / np.sqrt(size * 4000)
    close(rate().correct_bias("bootstrap", replicates=4000), [mle - mle / 11], atol=5 * error)
    left_out = (size - 1) / (LOSSES.sum() - LOSSES)
    close(rate().correct_bias("jackknife"), [size * mle - (size - 1) * left_out.mean()], rtol=1e-4)


def test_a_function_that_is_already_unbiased_stays_as_it_is():
    def mean(params):
        return 1 / params["rate"]

    close(rate().correct_bias("jackknife", mean), LOSSES.mean(), rtol=1e-4)
    close(rate().correct_bias("analytic", mean), LOSSES.mean(), rtol=1 / len(LOSSES) ** 2 + 1e-3)


def test_an_odds_ratio_approaches_jewells_estimate():
    results = bf.LogisticGLM([60, 30], with_intercept([1, 0]), trials=100).fit()
    corrected = results.correct_bias(func=lambda params: np.exp(params["x1"]))
    close(corrected, 60 * 70 / (41 * 31), rtol=0.003)


def test_the_jackknife_does_not_depend_on_grouping():
    grouped = bf.LogisticGLM([2, 4], with_intercept([0, 1]), trials=5)
    single = bf.LogisticGLM([1, 1, 0, 0, 0, 1, 1, 1, 1, 0], with_intercept(np.repeat([0, 1], 5)))
    close(grouped.fit().correct_bias("jackknife"), single.fit().correct_bias("jackknife"), 1e-5)


def test_infinite_replicates_are_counted():
    results = bf.LogisticGLM([4], [[1.0]], bf.FlatPrior(), trials=5).fit()
    with pytest.warns(bf.InferenceWarning, match="infinite estimate"):
        counts = results.correct_bias("bootstrap").attrs
    close(counts["infinite"] / counts["replicates"], 0.8**5 + 0.2**5, atol=0.04)


def test_a_wild_step_gives_way_to_firths_root():
    results = endometrial(prior=bf.NormalPrior(0, 100)).fit()
    close(results.bias_corrected, endometrial().fit().params)
    assert any("Firth's equations" in note for note in results.notes)
