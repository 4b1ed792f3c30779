"""Hamiltonian Monte Carlo, with chains in lockstep.

Trajectories follow a cheap guide to the density where there is one, and are accepted by the exact
density. That keeps the draws exact at the price of one determinant a trajectory.
"""

import numpy as np
from scipy import special

from bayeff.numerics.arrays import Array, quietly
from bayeff.sampling.density import Density

_TARGET_ACCEPTANCE = 0.85
_MOST_LEAPS = 24
_DENSE_METRIC_SIZE = 600
_CALL_NANOSECONDS = 4e4
_GUIDED_FROM = 8e3


class Hamiltonian:
    """Chains that follow the standard normal part of the motion exactly (Shahbaba et al. 2014)."""

    name = "hmc"

    @quietly
    def __init__(self, density: Density, random: np.random.Generator) -> None:
        self.density, self.random = density.unconstrained(), random
        self.count = 16 if density.cost < 1e5 else 8
        self.step, self.duration = 0.8 / density.size**0.1, np.pi / 2
        # A guide is least faithful on small data, where it also saves least.
        self.guided = density.cost > _GUIDED_FROM and self.density.guide is not None
        self.z = self.density.starting_points(self.count, random)[0]
        self._mode = np.zeros(density.size)
        self._warm_up()
        if self.guided and self._guide_misleads():
            self.guided = False
            self._warm_up()
        self._begin(self.density)
        for _ in range(10):
            self._transition(self.density)
        self.accepted = 0
        self.cost = self._cost(self.steering)

    @property
    def steering(self) -> Density:
        return (self.guided and self.density.guide) or self.density

    def _cost(self, steering: Density) -> float:
        leap = (
            steering.cost * (2 if steering.target.derived else 1) + _CALL_NANOSECONDS / self.count
        )
        return self.density.cost + np.ceil(self.duration / self.step) * leap

    def _guide_misleads(self) -> bool:
        """Weigh the rejections that the guide would cause against the exact gradient's cost."""
        gap = self.density.log_density(self._visited) - self.steering.log_density(self._visited)
        if not np.isfinite(gap).all():
            return True
        acceptance = 2 * special.ndtr(-gap.std() / 2**0.5)
        return bool(self._cost(self.steering) > 2 * acceptance**2 * self._cost(self.density))

    def _begin(self, judge: Density) -> None:
        self.value = judge.log_density(self.z)
        lost = np.isinf(self.value)
        if lost.any():
            self.z[lost], self.value[lost] = judge.starting_points(lost.sum(), self.random)
        self.force = self.steering.gradient(self.z)

    def _warm_up(self) -> None:
        """Tune the step and the coordinates in rounds, until the coordinates stop changing."""
        length = max(12, min(3 * self.density.size, 2 * _DENSE_METRIC_SIZE) // self.count)
        for round_ in range(8):
            self._begin(self.steering)
            points, forces = self._tune_step(8 + length * (1 + round_ // 2))
            change = self._rescale(points[8 * self.count :], forces[8 * self.count :])
            if change < (1.5 if round_ else 1.25):
                break
        self._begin(self.steering)
        self._visited = self._tune_step(16)[0][-48:]

    def _tune_step(self, iterations: int) -> tuple[Array, Array]:
        points, forces = [], []
        for iteration in range(iterations):
            miss = self._transition(self.steering).mean() - _TARGET_ACCEPTANCE
            self.step = min(self.step * np.exp(2 * miss / (1 + iteration) ** 0.6), np.pi / 2)
            points.append(self.z)
            forces.append(self.force)
        return np.concatenate(points), np.concatenate(forces)

    def _rescale(self, points: Array, forces: Array) -> float:
        """Whiten by both draws and gradients, and return the largest change of scale.

        The geometric mean of the draws' covariance and the gradients' inverse one is exact for a
        normal density from very few draws, since their sampling errors cancel.
        """
        count, size = points.shape
        forces = np.nan_to_num(forces, posinf=0, neginf=0)
        mean, pull = points.mean(axis=0), forces.mean(axis=0)
        points, forces = points - mean, forces - pull
        if size > _DENSE_METRIC_SIZE:
            scales = (((points**2).sum(axis=0) + 5) / ((forces**2).sum(axis=0) + 5)) ** 0.25
            axes = np.eye(size)
        else:
            spread, stiffness = (
                (a.T @ a + 5 * np.eye(size)) / (count + 5) for a in (points, forces)
            )
            root = np.linalg.cholesky(spread)
            values, vectors = np.linalg.eigh(root.T @ stiffness @ root)
            axes, scales, _ = np.linalg.svd(root @ vectors / np.abs(values) ** 0.25)
        factor = axes * scales
        shift = mean + factor @ np.clip(pull @ factor, -1, 1)
        self.density = self.density.rescaled(shift, factor)
        self.z, self._mode = ((z - shift) @ axes / scales for z in (self.z, self._mode))
        # Where walls are steep, the posterior is wider than these coordinates say.
        widest = (points @ axes / scales).std(axis=0).max()
        self.duration = np.pi / 2 * np.clip(0.85 * widest, 1, 1.5)
        return float(np.exp(np.abs(np.log(scales)).max()))

    def _transition(self, judge: Density) -> Array:
        """Move each chain along one trajectory, and return the acceptance probabilities."""
        leaps = min(int(np.ceil(self.duration / self.step - 0.2)), _MOST_LEAPS)
        # The jitter breaks resonances, and lets a chain out of a corner too stiff for the step.
        step = min(self.duration / leaps, 1.25 * self.step) * self.random.uniform(
            0.75, 1.25, (self.count, 1)
        )
        if self.random.random() < 0.05:
            step /= 4
        cos, sin, steering = np.cos(step), np.sin(step), self.steering
        momentum = self.random.standard_normal(self.z.shape)
        energy = np.vecdot(momentum, momentum) / 2 - self.value
        z, force = self.z, self.force
        for leap in range(leaps):
            momentum = momentum + (step if leap else step / 2) * (force + z)
            z, momentum = cos * z + sin * momentum, cos * momentum - sin * z
            force = steering.gradient(z)
        momentum = momentum + step / 2 * (force + z)
        value = judge.log_density(z)
        log_ratio = energy - np.vecdot(momentum, momentum) / 2 + value
        probability = np.where(np.isnan(log_ratio), 0, np.exp(np.minimum(log_ratio, 0)))
        self._moved = moved = self.random.random(self.count) < probability
        self.z, self.force = (
            np.where(moved[:, None], z, self.z),
            np.where(moved[:, None], force, self.force),
        )
        self.value = np.where(moved, value, self.value)
        if leaps >= 5 and leaps * steering.cost > 2 * judge.cost:
            self._dilate(judge)
        return probability

    def _dilate(self, judge: Density) -> None:
        """Propose to scale each chain's distance from the mode.

        Under complete separation the posterior has long thin arms, up which trajectories only creep.
        """
        size = self.density.size
        for _ in range(2):
            log_scale = 1.5 * self.random.standard_normal(self.count) / size**0.5
            z = self._mode + np.exp(log_scale)[:, None] * (self.z - self._mode)
            value = judge.log_density(z)
            moved = value + size * log_scale - self.value > -self.random.exponential(
                size=self.count
            )
            self.z, self.value = (
                np.where(moved[:, None], z, self.z),
                np.where(moved, value, self.value),
            )
        self.force = self.steering.gradient(self.z)

    @quietly
    def advance(self, steps: int) -> Array:
        states = np.empty((self.count, steps, self.density.size))
        for step in range(steps):
            self._transition(self.density)
            self.accepted += int(self._moved.sum())
            states[:, step] = self.z
        return self.density.to_working(states)
