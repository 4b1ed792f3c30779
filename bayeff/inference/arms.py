"""The long thin arms of a separated GLM's posterior.

Jeffreys' prior gives about equal mass to each set of rows that could fix the coefficients. If such
rows nearly coincide, that mass is spread along an arm that can be thousands of standard errors long
and one wide. No sampler finds it unaided, and no diagnostic sees that it is missing. An arm runs
along a line on which all but one of those rows keep their predictors, so such lines are searched.
"""

import numpy as np

from bayeff.inference.target import Target
from bayeff.likelihood.base import Evaluation
from bayeff.likelihood.glm import GLMLikelihood
from bayeff.numerics import linalg
from bayeff.numerics.arrays import Array, Box, quietly

_FAR = 12
"""The distance from the mode, in standard errors, beyond which an ordinary proposal is thin."""
_RUNGS = 4.0 ** np.arange(-0.5, 11)
_NEAR_RUNGS = 4
_ARMS_A_PARAMETER = 12
_SEARCH_NANOSECONDS = 3e8


@quietly
def find_arms(target: Target, mode: Array, bounds: Box | None) -> tuple[Array, Array] | None:
    """Return points on the arms and the covariance about each, or None if there are no arms."""
    likelihood = target.likelihood
    if not (isinstance(likelihood, GLMLikelihood) and target.derived and target.chart.is_identity):
        return None
    center = likelihood.evaluate(mode[None], information=True)
    if likelihood.has_walls or not _has_long_tail(target, center):
        return None
    random, rounds = np.random.default_rng(0), target.size + 3
    affordable = _SEARCH_NANOSECONDS / (rounds * 3 * _NEAR_RUNGS * likelihood.cost(True))
    # A few walkers say whether there are arms, and many then share them out.
    for walkers in np.minimum([24, 192], max(int(affordable), 1)):
        points, far, mass = np.tile(mode, (walkers, 1)), [], 0.0
        for _ in range(rounds):
            ladders, shares = _ladders(target, center, points, bounds, random)
            mass += shares[_distance(center, ladders) > 2 * _FAR].sum() / (walkers * rounds)
            points = ladders[np.arange(walkers), _choose(shares, random)]
            far += list(points[_distance(center, points) > _FAR])
        if mass < 1e-3 or not far:
            return None
    chosen = random.permutation(far)[: _ARMS_A_PARAMETER * target.size]
    # Where no row is left to inform a direction, the distance from the mode sets its scale.
    least = center.cholesky @ center.cholesky.mT / _distance(center, chosen)[:, None, None] ** 2
    local = likelihood.evaluate(chosen, information=True).cholesky
    covariances = linalg.invert(local @ local.mT + least)
    usable = ~np.isnan(linalg.cholesky(covariances)[:, 0, 0])
    return (chosen[usable], covariances[usable]) if usable.any() else None


def _distance(center: Evaluation, points: Array) -> Array:
    """Return distances from the mode, in its standard errors."""
    return np.linalg.norm((points - center.theta[0]) @ center.cholesky[0], axis=-1)


def _has_long_tail(target: Target, center: Evaluation) -> bool:
    """Say whether the density falls half as far as a normal one, along the mode or a parameter."""
    directions = np.vstack([center.theta, center.covariance[0], -center.covariance[0]])
    directions /= _distance(center, center.theta + directions)[:, None]
    values = target.value(np.vstack([center.theta, center.theta + _FAR * directions]))
    return bool(values[0] - values[1:].max() < _FAR**2 / 4)


def _ladders(
    target: Target,
    center: Evaluation,
    points: Array,
    bounds: Box | None,
    random: np.random.Generator,
) -> tuple[Array, Array]:
    """Return ever farther points on a line through each point, and their shares of its mass."""
    directions = _directions(target, points, random)
    # Far out the local standard error is vast, and even the first rung would overshoot.
    excess = _distance(center, center.theta + directions) / (1 + _distance(center, points) / 4)
    directions /= np.maximum(excess, 1)[:, None]
    steps = np.multiply.outer(random.uniform(0.5, 2, (len(points), 1)) * [1, -1], _RUNGS)
    ladders = points[:, None, None] + steps[..., None] * directions[:, None, None]
    logs: Array = np.full(steps.shape, -np.inf)
    near = np.broadcast_to(np.arange(len(_RUNGS)) < _NEAR_RUNGS, steps.shape)
    logs[near] = target.value(ladders[near])
    # Most lines have died by the last near rung, and are not followed farther.
    alive = logs[..., _NEAR_RUNGS - 1, None] > logs.max(axis=(1, 2), keepdims=True) - 20
    if alive.any():
        logs[alive & ~near] = target.value(ladders[alive & ~near])
    logs = np.where(bounds is None or bounds.contains(ladders), logs + np.log(abs(steps)), -np.inf)
    ladders, logs = ladders.reshape(len(points), -1, target.size), logs.reshape(len(points), -1)
    shares = np.nan_to_num(np.exp(logs - logs.max(axis=1, keepdims=True)), nan=1)
    return ladders, shares / shares.sum(axis=1, keepdims=True)


def _directions(target: Target, points: Array, random: np.random.Generator) -> Array:
    """Return steps of one standard error that leave p - 1 rows, drawn by leverage, as they are."""
    likelihood = target.likelihood
    assert isinstance(likelihood, GLMLikelihood)
    whitener = likelihood.evaluate(points, information=True).whitener
    rows = likelihood.design.predict(whitener.reshape(-1, target.size))
    rows = rows.reshape(*points.shape, -1) * np.sqrt(likelihood.rows(points).weight())[:, None]
    direction = random.standard_normal(points.shape)
    for _ in range(target.size - 1):
        held = rows[np.arange(len(points)), :, _choose((rows * rows).sum(axis=1), random)]
        held /= np.linalg.norm(held, axis=1, keepdims=True)
        rows -= held[..., None] * (held[:, None] @ rows)
        direction -= held * np.vecdot(held, direction)[:, None]
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    return np.nan_to_num((direction[:, None] @ whitener)[:, 0])


def _choose(weights: Array, random: np.random.Generator) -> Array:
    """Draw one place in each row, with probability in proportion to its weight."""
    return (weights / random.exponential(size=weights.shape)).argmax(axis=1)
