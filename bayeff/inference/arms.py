"""The long thin arms of a posterior whose curve can be a step.

Jeffreys' prior gives about equal mass to each set of rows that could fix the coefficients. If such
rows nearly coincide, that mass is spread along an arm that can be thousands of standard errors long
and one wide. The likelihood allows it if the data are separated, or if a floor or a ceiling
explains the overlap. No sampler finds an arm unaided, and no diagnostic sees that it is missing. An
arm runs along a line on which all but one of those rows keep their predictors, so such lines are
searched.
"""

import numpy as np

from bayeff.inference.target import Target
from bayeff.likelihood.glm import GLMLikelihood
from bayeff.likelihood.plateau import PlateauLikelihood
from bayeff.numerics import linalg
from bayeff.numerics.arrays import Array, Box, choose_in_rows, quietly

_FAR = 12
"""The distance from the center, in standard errors, beyond which an ordinary proposal is thin."""
_RUNGS = 4.0 ** np.arange(-0.5, 11)
_NEAR_RUNGS = 4
_ARMS_A_PARAMETER = 12
_SEARCH_NANOSECONDS = 3e8


@quietly
def find_arms(
    target: Target, center: Array, covariance: Array, bounds: Box | None
) -> tuple[Array, Array] | None:
    """Return points on the arms and the covariance about each, or None if there are no arms."""
    likelihood = target.likelihood
    regression = likelihood.widest() if isinstance(likelihood, PlateauLikelihood) else likelihood
    if not isinstance(regression, GLMLikelihood) or regression.has_walls:
        return None
    if not target.derived or not target.chart.is_identity:
        return None
    search = _Search(target, regression, center, covariance, bounds)
    if not search.has_long_tail():
        return None
    # A few walkers say whether there are arms, and many then share them out.
    for walkers in (24 if regression is likelihood else 64, 192):
        far, mass = search.walk(walkers)
        if mass < 1e-3 or not len(far):
            return None
    chosen = search.random.permutation(far)[: _ARMS_A_PARAMETER * target.size]
    covariances = search.covariances(chosen)
    usable = ~np.isnan(linalg.cholesky(covariances)[:, 0, 0])
    return (chosen[usable], covariances[usable]) if usable.any() else None


class _Search:
    """Walkers that jump along such lines. The `regression` has the target's first coordinates."""

    def __init__(
        self,
        target: Target,
        regression: GLMLikelihood,
        center: Array,
        covariance: Array,
        bounds: Box | None,
    ) -> None:
        self.target, self.regression, self.bounds = target, regression, bounds
        self.center, self.covariance = center, covariance
        self.own, self.rest = slice(regression.size), slice(regression.size, None)
        self.metric = linalg.invert(covariance[None, self.own, self.own])[0]
        self.top = target.value(center[None])[0]
        self.random = np.random.default_rng(0)

    def length(self, steps: Array) -> Array:
        """Measure steps in the standard errors at the center."""
        return np.sqrt(np.vecdot(steps[..., self.own] @ self.metric, steps[..., self.own]))

    def _starts(self, count: int) -> Array:
        """Return the center, with any floor and ceiling drawn in so far as to explain overlap."""
        starts = np.tile(self.center, (count, 1))
        if self.bounds is not None:
            margins = np.linspace(0, 0.25, count)[:, None]
            starts[:, self.rest] = self.bounds.inside(starts, margins)[:, self.rest]
        return starts

    def has_long_tail(self) -> bool:
        """Say whether the density falls far less than a normal one, in any likely direction."""
        directions = np.vstack([self.center, self.covariance[self.own], -self.covariance[self.own]])
        directions[:, self.rest] = 0
        steps = _FAR * directions / self.length(directions)[:, None]
        points = self._starts(3)[:, None] + steps
        drop = self.top - self.target.value(np.vstack(points)).max()
        return bool(drop < min(_FAR**2 / 4, 12 + 4 * self.regression.size))

    def walk(self, walkers: int) -> tuple[Array, float]:
        """Return the far points that were visited, and roughly the share of mass farther still."""
        rounds = self.target.size + 3
        cost = rounds * 3 * _NEAR_RUNGS * self.target.likelihood.cost(True)
        walkers = int(np.clip(_SEARCH_NANOSECONDS / cost, 1, walkers))
        points, far, mass = self._starts(walkers), [], 0.0
        for _ in range(rounds):
            ladders, logs, shares = self._ladders(points)
            distance = self.length(ladders - self.center)
            # A point can have most of its line's mass, on a line that has none.
            distance *= logs + np.log(distance) > self.top - 8 - self.target.size
            mass += shares[distance > 2 * _FAR].sum()
            chosen = np.arange(walkers), choose_in_rows(shares, self.random)
            points = ladders[chosen]
            far.append(points[distance[chosen] > _FAR])
        return np.concatenate(far), mass / (walkers * rounds)

    def covariances(self, points: Array) -> Array:
        """Return the posterior's local covariance at far points."""
        local = self.regression.evaluate(points[:, self.own], information=True).cholesky
        # Where no row is left to inform a direction, the distance sets its scale.
        least = self.metric / self.length(points - self.center)[:, None, None] ** 2
        covariances = np.tile(np.diag(self.covariance.diagonal()), (len(points), 1, 1))
        covariances[:, self.own, self.own] = linalg.invert(local @ local.mT + least)
        return covariances

    def _ladders(self, points: Array) -> tuple[Array, Array, Array]:
        """Return rungs on a line through each point, their log-densities, and shares of mass."""
        directions = np.zeros_like(points)
        directions[:, self.own] = self._lines(points[:, self.own])
        # Far out the local standard error is vast, and even the first rung would overshoot.
        excess = self.length(directions) / (1 + self.length(points - self.center) / 4)
        directions /= np.maximum(excess, 1)[:, None]
        if self.regression.size < self.target.size:
            # A plateau is refitted only to a steep curve, or it would fall back to the center's.
            turn = (self.random.random(len(points)) < 0.4) & (
                self.length(points - self.center) > _FAR
            )
            shoves = self.random.standard_normal(points.shape) * self.covariance.diagonal() ** 0.5
            directions[turn, self.own], directions[turn, self.rest] = 0, shoves[turn, self.rest]
        steps = np.multiply.outer(self.random.uniform(0.5, 2, (len(points), 1)) * [1, -1], _RUNGS)
        ladders = points[:, None, None] + steps[..., None] * directions[:, None, None]
        logs = np.full(steps.shape, -np.inf)
        near = np.broadcast_to(np.arange(len(_RUNGS)) < _NEAR_RUNGS, steps.shape)
        logs[near] = self.target.value(ladders[near])
        # Most lines have died by the last near rung, and are not followed farther.
        alive = logs[..., _NEAR_RUNGS - 1, None] > logs.max(axis=(1, 2), keepdims=True) - 20
        if alive.any():
            logs[alive & ~near] = self.target.value(ladders[alive & ~near])
        if self.bounds is not None:
            logs[~self.bounds.contains(ladders)] = -np.inf
        masses = (logs + np.log(abs(steps))).reshape(len(points), -1)
        shares = np.nan_to_num(np.exp(masses - masses.max(axis=1, keepdims=True)))
        # A walker whose whole ladder is outside the model stays where it is.
        stuck = ~shares.any(axis=1)
        ladders[stuck], shares[stuck] = points[stuck, None, None], 1
        shares /= shares.sum(axis=1, keepdims=True)
        return ladders.reshape(*shares.shape, -1), logs.reshape(shares.shape), shares

    def _lines(self, points: Array) -> Array:
        """Return steps of one standard error that leave p - 1 rows, drawn by leverage, alone."""
        regression, size = self.regression, self.regression.size
        whitener = regression.evaluate(points, information=True).whitener
        rows = regression.design.predict(whitener.reshape(-1, size)).reshape(*points.shape, -1)
        rows *= np.sqrt(regression.rows(points).weight())[:, None]
        direction = self.random.standard_normal(points.shape)
        for _ in range(size - 1):
            chosen = choose_in_rows((rows * rows).sum(axis=1), self.random)
            held = rows[np.arange(len(points)), :, chosen]
            held /= np.linalg.norm(held, axis=1, keepdims=True)
            rows -= held[..., None] * (held[:, None] @ rows)
            direction -= held * np.vecdot(held, direction)[:, None]
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        return np.nan_to_num((direction[:, None] @ whitener)[:, 0])
