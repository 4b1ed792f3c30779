"""Tests and intervals from fits under a linear constraint.

The constrained fits keep the full model's prior. The statistic is the penalised likelihood ratio,
or the adjusted score statistic where the prior is implicit and so has no ratio.
"""

import numpy as np
from scipy import special

from bayeff.errors import ConvergenceError
from bayeff.inference.fit import Fit
from bayeff.inference.modes import search_constrained
from bayeff.inference.solver import Roots, find_roots, projector
from bayeff.inference.target import Target
from bayeff.numerics import linalg
from bayeff.numerics.arrays import Array, blocks, quietly

_FARTHEST = 1e8
"""In standard errors. A profile that has not reached the cut-off by here never does."""
_MOST_ROUNDS = 120
_MOST_FAILURES = 12
_PATH_STEPS = 8
_QUADRATIC_TOLERANCE = 0.03


def _tolerance(fit: Fit) -> float:
    """Return how near, in standard errors, a constrained fit must come.

    A likelihood ratio's error is of second order in the fit's, and a score statistic's of first.
    Where the density is all but quadratic, the solver's last step makes up most of even that.
    """
    if fit.target.implicit:
        return 1e-6
    plain = fit.target.concave and not fit.target.likelihood.has_walls and not fit.target.bounds
    many_rows = fit.target.likelihood.y.shape[1] > 20 * fit.target.size
    return _QUADRATIC_TOLERANCE if plain and many_rows and not fit.fragile else 5e-4


def _solve(target: Target, start: Array, fixed: Array, tolerance: float) -> Roots:
    return find_roots(target, start, fixed=fixed, maxiter=150, tolerance=tolerance)


def _statistic(target: Target, roots: Roots, top: Array) -> Array:
    if target.implicit:
        return _score_statistic(target, roots)
    return np.maximum(2 * (top - roots.value), 0)


def _score_statistic(target: Target, roots: Roots) -> Array:
    statistic = np.empty(len(roots.theta))
    for block in blocks(len(statistic), target.likelihood.stack_size()):
        point = target.take(block).point(roots.theta[block])
        statistic[block] = np.vecdot(roots.gradient[block], point.solve(roots.gradient[block]))
    return statistic


def _higher(target: Target, first: Array, second: Array) -> Array:
    """Choose between two starts for each problem."""
    return np.where((target.value(first) >= target.value(second))[:, None], first, second)


def _of_problems(fit: Fit, count: int) -> tuple[Array, Array, Array]:
    """Pair `count` questions with the fit's problems: one each, or all with the only one."""
    problem = np.arange(count) % len(fit.theta)
    covariance = fit.covariance
    if fit.target.likelihood.has_walls:
        # On a wall the standard error vanishes, so the scale is taken a little way inside.
        covariance = fit.target.covariance(0.8 * fit.theta + 0.2 * fit.target.start())
    return (
        problem,
        covariance if len(fit.theta) == 1 else covariance[problem],
        fit.point.value[problem],
    )


@quietly
def null_statistics(fit: Fit, constraints: Array, values: Array | float = 0.0) -> Array:
    """Return the chi-squared statistic of each hypothesis constraints[k] . theta = values[k]."""
    problem, covariance, top = _of_problems(fit, len(constraints))
    target, theta = fit.target.take(problem), fit.theta[problem]
    correct = projector(lambda row: linalg.apply(covariance, row), constraints)
    start = theta - correct(np.vecdot(constraints, theta[:, None, :]) - values)
    if target.implicit and fit.fragile:
        statistic = _along_the_path(target, theta, start, constraints, _tolerance(fit))
        if np.isfinite(statistic).all():
            return statistic
    plain = np.broadcast_to(fit.target.start(), fit.theta.shape)[problem]
    euclidean = projector(lambda row: row, constraints)
    plain = plain - euclidean(np.vecdot(constraints, plain[:, None, :]) - values)
    # Choosing a start is not worth a determinant, unless the prior matters to the fit.
    ordinary = target.derived and target.concave and not fit.fragile
    judge = Target(target.likelihood, []) if ordinary else target
    roots = _solve(target, _higher(judge, start, plain), constraints, _tolerance(fit))
    if fit.fragile or not roots.converged.all():
        search_constrained(target, roots, constraints)
    statistic = _statistic(target, roots, top)
    # With a hypothesis that leaves some outcome impossible, no start has a finite value.
    impossible = ~np.isfinite(roots.value) & np.isneginf(target.value(roots.theta))
    if not (roots.converged | impossible).all():
        raise ConvergenceError(
            "A fit under the null hypothesis did not converge. Use the posterior, or wald_test."
        )
    # Behind a wall, zero is the edge of the parameter space or beyond it, and so no hypothesis.
    return np.where(impossible, np.nan if target.likelihood.has_walls else np.inf, statistic)


def _along_the_path(
    target: Target, mode: Array, end: Array, constraints: Array, tolerance: float
) -> Array:
    """Return the largest adjusted score statistic on the way from the mode to each hypothesis.

    The equations can have several roots, and the statistic can fall again. Following the mode's own
    root keeps a test in step with the interval, which ends where the cut-off is first reached.
    """
    theta, largest, step = mode, np.zeros(len(mode)), (end - mode) / _PATH_STEPS
    for _ in range(_PATH_STEPS):
        roots = _solve(target, theta + step, constraints, tolerance)
        statistic = np.where(roots.converged, _score_statistic(target, roots), np.nan)
        theta, step, largest = roots.theta, roots.theta - theta, np.maximum(largest, statistic)
    return largest


@quietly
def profile_limits(fit: Fit, contrasts: Array, alpha: float) -> Array:
    """Return the lower and upper limit for each row c of `contrasts`, as values of c . theta."""
    count = len(contrasts)
    search = _LimitSearch(fit, np.concatenate([-contrasts, contrasts]), -special.ndtri(alpha / 2))
    search.run()
    for _ in range(10 if fit.fragile and not fit.target.implicit else 0):
        if not search.reopen_where_a_higher_branch_exists():
            break
        search.run()
    limits = search.origin + search.distance
    return np.column_stack([-limits[:count], limits[count:]])


class _LimitSearch:
    """Finds how far each c . theta can rise before the statistic's root reaches the cut-off.

    Newton's method on the root, which is nearly linear in the distance, kept within a bracket.
    """

    def __init__(self, fit: Fit, contrasts: Array, cutoff: float) -> None:
        count = len(contrasts)
        problem, covariance, self.top = _of_problems(fit, count)
        self.target, self.contrasts, self.cutoff = fit.target.take(problem), contrasts, cutoff
        reach = linalg.apply(covariance, contrasts)
        self.se = np.sqrt(np.vecdot(contrasts, reach))
        self.tangent = reach / self.se[:, None] ** 2
        self.origin = np.vecdot(contrasts, fit.theta[problem])
        self.room = self._room()

        self.last = Roots.failed(fit.theta[problem])
        self.last_distance, self.last_root = np.zeros(count), np.zeros(count)
        self.heading = self.tangent.copy()
        self.inside, self.outside = np.zeros(count), np.full(count, np.inf)
        self.distance = np.minimum(cutoff * self.se, self.room)
        self.open, self.failures = self.room > 0, np.zeros(count, int)
        self.reached, self.confirmed = np.zeros(count, bool), np.zeros(count, bool)
        self.tolerance = _tolerance(fit)
        if self.tolerance == _QUADRATIC_TOLERANCE:
            # Wald's limit is only a first guess, so a rough fit there will do, and settles nothing.
            self._advance(np.arange(count), 0.3)
            self.inside[:], self.outside[:], self.open[:] = 0, np.inf, True

    def _room(self) -> Array:
        """Return the distance to the bound of a contrast that is a bounded coordinate."""
        bounds = self.target.bounds
        if bounds is None:
            return np.full(len(self.origin), np.inf)
        edges = np.where(self.contrasts > 0, bounds.upper, bounds.lower)
        return np.where(self.contrasts != 0, self.contrasts * edges, 0).sum(axis=1) - self.origin

    def run(self) -> None:
        for _ in range(_MOST_ROUNDS):
            index = np.flatnonzero(self.open)
            if not len(index):
                return
            self._advance(index, self.tolerance)
            if self.failures.max() > _MOST_FAILURES:
                break
        raise ConvergenceError(
            'A profile limit could not be found. Use method="posterior", which needs no profile.'
            + " Under JeffreysPrior() the profile is better behaved." * self.target.implicit
        )

    def _advance(self, index: Array, tolerance: float) -> None:
        target, distance, contrasts = (
            self.target.take(index),
            self.distance[index],
            self.contrasts[index],
        )
        move = (distance - self.last_distance[index])[:, None]
        start = self.last.theta[index] + move * self.heading[index]
        if not target.concave:
            straight = contrasts / np.vecdot(contrasts, contrasts)[:, None]
            start = _higher(target, start, self.last.theta[index] + move * straight)
        roots = _solve(target, start, contrasts[:, None, :], tolerance)
        root = np.sqrt(_statistic(target, roots, self.top[index]))
        solved = roots.converged & np.isfinite(root)
        self.failures[index] += ~solved & np.isfinite(roots.value)

        if target.implicit:
            slope = (root - self.last_root[index]) / move[:, 0]
        else:
            slope = -np.vecdot(roots.gradient, self.tangent[index]) / root
        newton = distance + (self.cutoff - root) / slope
        self.reached[index] = (
            solved
            & (slope > 0)
            & (
                np.abs(newton - distance)
                < (1e-5 if target.implicit else 1e-3) * np.minimum(distance, 1 / slope)
            )
        )

        below = solved & (root < self.cutoff)
        inside = self.inside[index] = np.where(below, distance, self.inside[index])
        # Only where no start is feasible does a failure mark the edge of the parameter space.
        negligible = 1e-7 * np.maximum(distance, self.se[index])
        walled = ~solved & (np.abs(move[:, 0]) < negligible) & ~np.isfinite(roots.value)
        beyond = (solved & ~below) | walled
        outside = self.outside[index] = np.where(beyond, distance, self.outside[index])
        halved = np.where(np.isfinite(outside), (inside + outside) / 2, 4 * distance)
        trusted = (newton > inside) & (newton < np.minimum(outside, 4 * distance))
        following = np.where(trusted | self.reached[index], newton, halved)
        following = np.where(solved | beyond, following, distance - move[:, 0] / 2)

        endless = below & (distance > _FARTHEST * self.se[index])
        cornered = (below & (distance >= self.room[index])) | (outside - inside < negligible)
        following = np.where(endless, np.inf, np.where(cornered, distance, following))
        self.distance[index] = np.minimum(following, self.room[index])
        self.open[index] = ~(self.reached[index] | endless | cornered)

        moved = solved & (move[:, 0] != 0)
        self.heading[index[moved]] = ((roots.theta - self.last.theta[index]) / move)[moved]
        self.last.put(index[solved], roots, solved)
        self.last_distance[index[solved]], self.last_root[index[solved]] = (
            distance[solved],
            root[solved],
        )

    def reopen_where_a_higher_branch_exists(self) -> bool:
        """Search at each new limit for a higher constrained mode, and go on from any found."""
        index = np.flatnonzero(~self.confirmed & self.last.converged & (self.distance < self.room))
        if not len(index):
            return False
        roots = Roots.failed(self.last.theta[index])
        roots.put(slice(None), self.last, index)
        better = search_constrained(self.target.take(index), roots, self.contrasts[index, None, :])
        self.confirmed[index[~better]] = True
        index = index[better]
        self.last.put(index, roots, better)
        self.heading[index] = self.tangent[index]
        self.distance[index] = self.last_distance[index] * (1 + 1e-3)
        self.inside[index], self.outside[index], self.open[index] = 0, np.inf, True
        return bool(len(index))
