"""First-order bias corrections."""

from collections.abc import Sequence

import numpy as np

from bayeff.inference.modes import find_modes
from bayeff.inference.solver import Roots
from bayeff.inference.target import Target
from bayeff.likelihood.base import Evaluation, Likelihood
from bayeff.numerics import linalg
from bayeff.numerics.arrays import Array, Function, quietly
from bayeff.priors.derived import AdjustmentTerm, JeffreysTerm
from bayeff.priors.term import Term


@quietly
def correction(at: Evaluation, terms: Sequence[Term]) -> Array:
    """Return V (a_BR - a), the step that removes a mode's first-order bias; NaN without a V."""
    return linalg.apply(
        at.covariance, at.bias_adjustment() - sum(term.gradient(at) for term in terms)
    )


def bias_reduced(likelihood: Likelihood, start: Array) -> Roots:
    """Solve Firth's equations."""
    term = (
        AdjustmentTerm("every")
        if likelihood.bounds or not likelihood.canonical
        else JeffreysTerm(0.5)
    )
    return find_modes(Target(likelihood, [term], likelihood.bounds), start)


@quietly
def corrected_function(
    function: Function, unbiased: Array, covariance: Array, keep_sign: bool
) -> Array:
    """Estimate a function of the parameters without first-order bias.

    A function of an `unbiased` estimate is biased by half the trace of V times its Hessian.
    """
    scale = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    axes = (scale[:, None] * vectors * np.sqrt(np.maximum(values, 0))).T
    value = function(unbiased[None])[0]

    def along(distance: float) -> Array:
        return function(unbiased + distance * np.concatenate([axes, -axes]))

    step = 3e-3
    bias = (along(step) - value).sum(axis=0) / (2 * step**2)
    # Subtracting would push an uncertain odds ratio below zero. Dividing agrees to first order.
    share = bias / value
    keeps_sign = keep_sign & (along(5) * value > 0).all(axis=0)
    return np.where(keeps_sign & (share > 0.25), 0.75 * value * np.exp(0.25 - share), value - bias)
