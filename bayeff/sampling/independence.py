"""Metropolis-Hastings with proposals that ignore the state, so all are evaluated in one batch."""

import numpy as np

from bayeff.numerics.arrays import Array, quietly
from bayeff.sampling.density import Density
from bayeff.sampling.diagnostics import pareto_k
from bayeff.sampling.mixture import Mixture

_ROUNDS = 8
_COMPONENTS = 4
_WARM_UP = 30


class Independence:
    """Chains whose proposal is a t mixture, fitted to the posterior by importance sampling."""

    name = "independence"
    count = 4

    @quietly
    def __init__(self, density: Density, random: np.random.Generator) -> None:
        # Arms are straight in the fit's own coordinates, and a chart would bend them.
        self.density, self.random = density if density.arms else density.unconstrained(), random
        self.cost = density.cost + 1000
        points, log_weights = self._fit_proposal()
        if density.arms:
            points, log_weights = self._add_arms(density.arms)
        self.efficiency = _effective_size(log_weights) / len(log_weights)
        # Weights that are all alike have a tail index that means nothing.
        even = log_weights.max() - np.median(log_weights) < 2
        self.trustworthy = self.efficiency > 0.15 and (even or pareto_k(log_weights) < 0.7)
        if density.arms:
            # No other kernel would do better.
            self.trustworthy = self.efficiency > 0.03
        weights = np.exp(log_weights - log_weights.max())
        first = random.choice(len(points), self.count, p=weights / weights.sum())
        self._state, self._log_weight = points[first], log_weights[first]
        self.accepted = 0
        self.advance(_WARM_UP)
        self.accepted = 0

    def _propose(self, count: int) -> tuple[Array, Array]:
        points = self.proposal.draw(count, self.random)
        return points, self.density.log_density(points) - self.proposal.log_density(points)

    def _fit_proposal(self) -> tuple[Array, Array]:
        """Refit the proposal to its own weighted draws until that stops helping."""
        size = self.density.size
        count = 500 + 60 * size if self.density.cost > 3e4 else 1000 + 120 * size
        whole = mixture = Mixture.single(np.zeros(size), np.eye(size), max(5, 1.5 * size))
        best = 0.0
        for round_ in range(_ROUNDS):
            # A wide component keeps the weights bounded in the long tails of separated data.
            wide = Mixture.single(whole.centers[0], 1.5 * whole.factors[0], 2.5)
            self.proposal = mixture.plus(wide, 0.1)
            points, log_weights = self._propose(count)
            if not np.isfinite(log_weights).any():
                whole = mixture = Mixture.single(whole.centers[0], 0.1 * whole.factors[0], 5)
                continue
            efficiency = _effective_size(log_weights) / count
            stalled = len(mixture.shares) > 1 and 0.3 < efficiency < 1.15 * best
            # A chain sticks at a point of great weight, however even the rest are.
            even = np.exp(log_weights - log_weights.max()).mean() > 0.25
            if (efficiency > 0.65 and even) or stalled or round_ == _ROUNDS - 1:
                break
            best = max(best, efficiency)
            weights = _tempered(log_weights, 0.05 * count)
            whole = whole.refitted(points, weights, 3)
            if len(mixture.shares) > 1:
                mixture = mixture.refitted(points, weights, 5)
            elif round_ and efficiency > 0.1 and size <= 12:
                mixture = whole.split(points, weights, _COMPONENTS, self.random).refitted(
                    points, weights, 10
                )
            else:
                mixture = whole
        if not np.isfinite(log_weights).any():
            points, values = self.density.starting_points(count, self.random)
            log_weights = values - self.proposal.log_density(points)
        return points, log_weights

    def _add_arms(self, arms: Mixture) -> tuple[Array, Array]:
        """Refit the proposal with the arms in it, keeping a share of its first form as a net."""
        net = fitted = self.proposal = self.proposal.plus(arms, 0.5)
        count = 2000 * self.density.size
        for _ in range(3):
            points, log_weights = self._propose(count)
            fitted = fitted.refitted(points, _tempered(log_weights, 0.03 * count), 2)
            self.proposal = fitted.plus(net, 0.25)
        self.cost += 30 * len(self.proposal.shares) * self.density.size
        return self._propose(count)

    @quietly
    def advance(self, steps: int) -> Array:
        points, log_weights = self._propose(self.count * steps)
        bars = (log_weights + self.random.exponential(size=len(points))).tolist()
        points = np.concatenate([points, self._state])
        log_weights = np.concatenate([log_weights, self._log_weight])
        weights, visited = log_weights.tolist(), []
        for chain in range(self.count):
            current = self.count * steps + chain
            for proposed in range(chain * steps, (chain + 1) * steps):
                if bars[proposed] > weights[current]:
                    current = proposed
                visited.append(current)
        index = np.array(visited)
        self.accepted += int((index == np.arange(len(index))).sum())
        index = index.reshape(self.count, steps)
        self._state, self._log_weight = points[index[:, -1]], log_weights[index[:, -1]]
        return self.density.to_working(points[index])


def _effective_size(log_weights: Array) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights))


def _tempered(log_weights: Array, least: float) -> Array:
    """Return weights that sum to their effective size, flattened until that is `least` or more."""
    for _ in range(30):
        if _effective_size(log_weights) >= least:
            break
        log_weights = 0.7 * log_weights
    weights = np.exp(log_weights - log_weights.max())
    return weights * (_effective_size(log_weights) / weights.sum())
