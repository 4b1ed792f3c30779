"""A posterior as the samplers see it, and what they give back."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from bayeff.errors import ConvergenceError
from bayeff.inference.arms import find_arms
from bayeff.inference.barrier import Barrier
from bayeff.inference.fit import Fit
from bayeff.inference.ray import log_posterior
from bayeff.inference.solver import find_roots
from bayeff.inference.target import Target
from bayeff.numerics import linalg
from bayeff.numerics.arrays import Array, Box, quietly
from bayeff.numerics.maps import IDENTITY, IntoBox, Map
from bayeff.sampling.mixture import Mixture


class Density:
    """A posterior in coordinates z in which it is roughly standard normal.

    A point z stands for ``chart(center + factor @ z)`` in the fit's working coordinates. `bounds`
    confine the fit's coordinates, and a `chart` maps the whole space to within them.
    """

    def __init__(self, fit: Fit, chart: Map | None = None, bounds: Box | None = None) -> None:
        self.target, self.size = fit.target, fit.target.size
        self.mode = fit.theta[0]
        self.bounds = bounds or self.target.bounds
        self.center = self.mode if self.bounds is None else np.clip(self.mode, *self.bounds)
        if self.target.likelihood.has_walls:
            self.center = _off_the_wall(self.target, fit.theta)
        self.chart, self._fit = IDENTITY, fit
        self._free_chart = chart or (self.bounds and IntoBox(self.bounds))
        self.cost = self.target.cost() + self.size**2 / 20
        """Estimated nanoseconds a point."""

    @cached_property
    @quietly
    def factor(self) -> Array:
        """A square root of the covariance at the mode."""
        covariance = self._fit.covariance
        if self.bounds is not None or not np.isfinite(covariance).all():
            # On a bound the information can be vast or useless; the solver's metric is neither.
            covariance = self._fit.point.solve(np.eye(self.size))[None]
        if self.target.likelihood.has_walls:
            # The same holds at a wall, so the scale is taken a little way inside.
            covariance = self.target.covariance(self.center[None])
        factor = linalg.cholesky(covariance)[0]
        if np.isnan(factor).any():
            raise ConvergenceError(
                "The posterior has no curvature at its mode in some direction, so it cannot be "
                "sampled from there. Use a more informative prior."
            )
        return factor

    @quietly
    def unconstrained(self) -> "Density":
        """Return the same posterior in coordinates that have no bounds."""
        if self._free_chart is None:
            return self
        normal = np.random.default_rng(0).standard_normal((400 + 20 * self.size, self.size))
        points = self.to_working(normal)
        if self.bounds is not None:
            points = _reflect(points, self.bounds)
        points = self._free_chart.inverse(points)
        points = points[np.isfinite(points).all(axis=1)]
        free = copy.copy(self)
        free.chart, free._free_chart = self._free_chart, None
        free.center = np.median(points, axis=0)
        free.factor = np.linalg.cholesky(np.atleast_2d(np.cov(points, rowvar=False)))
        vars(free).pop("guide", None)
        return free

    def rescaled(self, shift: Array, factor: Array) -> "Density":
        """Return the same posterior in coordinates w, where z = shift + factor @ w."""
        other = copy.copy(self)
        other.center, other.factor = self.center + self.factor @ shift, self.factor @ factor
        vars(other).pop("guide", None)
        return other

    def of(self, target: Target) -> "Density":
        """Return the density of another target, in the same coordinates."""
        other = copy.copy(self)
        other.target, other.factor, other.guide = target, self.factor, None
        other.cost = target.cost() + self.size**2 / 20
        return other

    def _charted(self, z: Array) -> Array:
        return self.center + z @ self.factor.T

    @quietly
    def to_working(self, z: Array) -> Array:
        return self.chart(self._charted(z))

    @quietly
    def log_density(self, z: Array) -> Array:
        """Return the log-density at a stack of points, up to a constant."""
        charted = self._charted(z)
        return self._value_in_z(charted, log_posterior(self.target, self.mode, self.chart(charted)))

    @quietly
    def gradient(self, z: Array) -> Array:
        charted = self._charted(z)
        return self._gradient_in_z(charted, self.target.gradient(self.chart(charted)))

    @quietly
    def log_density_and_gradient(self, z: Array) -> tuple[Array, Array]:
        """Return both, from one pass over the rows where that can be done."""
        target = self.target
        if target.implicit or len(z) > target.likelihood.stack_size(target.derived):
            return self.log_density(z), self.gradient(z)
        charted = self._charted(z)
        point = target.point(self.chart(charted), solve=lambda gradient: gradient)
        return self._value_in_z(charted, point.value), self._gradient_in_z(charted, point.gradient)

    def _value_in_z(self, charted: Array, value: Array) -> Array:
        if not self.chart.is_identity:
            value = value + self.chart.log_volume(charted)
        elif self.bounds is not None:
            value = np.where(self.bounds.contains(charted), value, -np.inf)
        return np.where(np.isfinite(value), value, -np.inf)

    def _gradient_in_z(self, charted: Array, gradient: Array) -> Array:
        if not self.chart.is_identity:
            gradient = self.chart.pull_gradient(charted, gradient)
            gradient = gradient + self.chart.volume_gradient(charted)
        return gradient @ self.factor

    def directions(self, to_params: Map) -> Array:
        """Return the unit vector in z along which each of the user's parameters changes."""
        center = self.center[None]
        jacobian = to_params.jacobian(self.chart(center))[0]
        if not self.chart.is_identity:
            jacobian = jacobian @ self.chart.jacobian(center)[0]
        directions = jacobian @ self.factor
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)

    @cached_property
    @quietly
    def guide(self) -> "Density | None":
        """A much cheaper density that matches this one about the center, if there is one."""
        theta = self.chart(self.center[None])
        point = self._fit.point if self.center is self.mode else self.target.point(theta)
        if not np.isfinite(point.gradient).all():
            theta, point = self._fit.theta, self._fit.point
        surrogate = self.target.surrogate(theta, point)
        if surrogate is None:
            return None
        return self.of(surrogate.with_likelihood(surrogate.likelihood.roughened()))

    @cached_property
    def arms(self) -> Mixture | None:
        """A distribution that covers the long thin arms of a separated posterior, if it has any."""
        found = find_arms(self.target, self.center, self.factor @ self.factor.T, self.bounds)
        if found is None:
            return None
        whitener, count = np.linalg.inv(self.factor), len(found[0])
        factors = linalg.cholesky(whitener @ found[1] @ whitener.T)
        centers = (found[0] - self.center) @ whitener.T
        return Mixture(np.full(count, 1 / count), centers, factors, np.full(count, 4.0))

    def starting_points(self, count: int, random: np.random.Generator) -> tuple[Array, Array]:
        """Return points scattered about the center, and their log-densities, all finite."""
        points = random.standard_normal((count, self.size))
        values = self.log_density(points)
        for attempt in range(1, 60):
            lost = np.isinf(values)
            if not lost.any():
                return points, values
            points[lost] = 0.8**attempt * random.standard_normal((lost.sum(), self.size))
            values[lost] = self.log_density(points[lost])
        raise ConvergenceError(
            "The posterior density is zero all round its mode. Check the prior's support."
        )


def _off_the_wall(target: Target, mode: Array) -> Array:
    """Return the mode behind a barrier: the bulk of a posterior that is piled against a wall."""
    barred = Target(
        target.likelihood, [*target.terms, Barrier(target.likelihood, 1.0)], target.bounds
    )
    return find_roots(barred, (mode + target.start()) / 2, tolerance=0.01).theta[0]


def _reflect(points: Array, bounds: Box) -> Array:
    """Fold points into a box, as between mirrors."""
    width = bounds.upper - bounds.lower
    folded = bounds.lower + np.abs((points - bounds.lower + width) % (2 * width) - width)
    points = np.where(np.isfinite(width), folded, points)
    points = np.where(points < bounds.lower, 2 * bounds.lower - points, points)
    return np.where(points > bounds.upper, 2 * bounds.upper - points, points)


class Chains(Protocol):
    """Markov chains in lockstep, already warmed up."""

    name: str
    count: int
    cost: float
    """Estimated nanoseconds a draw."""
    accepted: int

    def advance(self, steps: int) -> Array:
        """Return the next states in working coordinates, by chain, step and parameter."""


@dataclass
class Draws:
    """What a method gives back, in the user's parameters."""

    method: str
    chains: Array
    """By chain, draw and parameter."""
    acceptance_rate: float = float("nan")
    diagnostics: dict[str, Array] | None = None
    """None for independent draws."""
    nodes: Array | None = None
    """Points of equal weight from deterministic quadrature, which summaries prefer to draws."""
    notes: list[str] = field(default_factory=list)
