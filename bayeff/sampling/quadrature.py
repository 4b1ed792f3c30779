"""Many densities on the real line, each tabulated on a range that it finds for itself."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from scipy.interpolate import CubicSpline

from bayeff.errors import ImproperPosteriorError
from bayeff.numerics.arrays import Array, quietly

LogDensities = Callable[[Array, Array], Array]
"""Takes the numbers of some densities and a row of points for each, and returns log-densities."""

_DEPTH = 13
"""How far below its peak a log-density is followed."""
_FINE = 4
_ATTEMPTS = 26


@cache
def _upsampler(nodes: int, factor: int) -> Array:
    """Return the matrix that interpolates values at equally spaced nodes by a cubic spline."""
    places = np.linspace(0, nodes - 1, (nodes - 1) * factor + 1)
    return CubicSpline(np.arange(nodes), np.eye(nodes))(places).T


def _cumulative(roots: Array, factor: int) -> Array:
    """Integrate the squares of interpolated values, which are never negative, in fine steps."""
    density = (roots @ _upsampler(roots.shape[1], factor)) ** 2
    return np.cumsum(density, axis=1) - (density + density[:, :1]) / 2


class Table:
    """Densities at nodes center + scale * sinh(t), for equally spaced t.

    The spacing resolves a peak and still reaches far into a long tail.
    """

    @quietly
    def __init__(
        self, log_densities: LogDensities, center: Array, scale: Array, nodes: int = 33
    ) -> None:
        count = len(center)
        self.center, self.scale = center.astype(float), 2.0 * scale
        self.ends = np.tile([-2.0, 2.0], (count, 1))
        self.logs = np.empty((count, nodes))
        self._unit = np.linspace(0, 1, nodes)
        rows = np.arange(count)
        for attempt in range(_ATTEMPTS):
            t = self._t(rows, self._unit)
            self.logs[rows] = log_densities(rows, self._x(rows, t)) + np.log(np.cosh(t))
            if attempt < _ATTEMPTS - 1:
                rows = self._refocus(rows, t, patient=attempt < 9)
            if not len(rows):
                break
        if (np.abs(self.nodes[rows] - center[rows, None]) > 1e12 * scale[rows, None]).any():
            raise ImproperPosteriorError(
                "The posterior is improper: its density does not fall off. Use a proper prior."
            )
        top = self.logs.max(axis=1, keepdims=True)
        self.alive = np.isfinite(top[:, 0])
        self._roots = np.where(self.alive[:, None], np.exp((self.logs - top) / 2), 1)
        cumulative = _cumulative(self._roots, _FINE)
        self.cdf = cumulative / cumulative[:, -1:]
        width = self.scale * (self.ends[:, 1] - self.ends[:, 0]) / (self.cdf.shape[1] - 1)
        self.log_mass = top[:, 0] + np.log(cumulative[:, -1] * width)

    def _t(self, rows: Array | slice, unit: Array) -> Array:
        low, high = self.ends[rows].T
        return low[:, None] + (high - low)[:, None] * unit

    def _x(self, rows: Array | slice, t: Array) -> Array:
        return self.center[rows, None] + self.scale[rows, None] * np.sinh(t)

    def _refocus(self, rows: Array, t: Array, patient: bool) -> Array:
        """Widen or narrow the ranges that do not suit their densities, and return those rows."""
        logs = self.logs[rows]
        nodes, spacing = t.shape[1], t[:, 1] - t[:, 0]
        logs = logs - logs.max(axis=1, keepdims=True)
        inside, weights = logs > -_DEPTH, np.exp(logs)
        weights /= weights.sum(axis=1, keepdims=True)
        first, last = inside.argmax(axis=1), nodes - 1 - inside[:, ::-1].argmax(axis=1)
        mean = np.vecdot(weights, t)
        spread = np.sqrt(np.vecdot(weights, (t - mean[:, None]) ** 2))
        cut_off = inside[:, 0] | inside[:, -1]
        coarse = (last - first < 0.5 * nodes) | (spread < 2.3 * spacing * (nodes - 1) / 32)
        redo = inside.any(axis=1) & (cut_off | (coarse & patient))
        if not redo.any():
            return rows[redo]
        low = np.where(inside[:, 0], t[:, 0] - 2, t[:, 0] + (first - 1) * spacing - 0.02)
        high = np.where(inside[:, -1], t[:, -1] + 2, t[:, 0] + (last + 1) * spacing + 0.02)
        edges = self._x(rows, np.column_stack([low, mean, high]))[redo]
        scale = 2 * np.maximum(spread, 0.2 * spacing) * np.cosh(mean) * self.scale[rows]
        rows, scale = rows[redo], scale[redo]
        self.center[rows], self.scale[rows] = edges[:, 1], scale
        self.ends[rows] = np.arcsinh((edges[:, ::2] - edges[:, 1:2]) / scale[:, None])
        return rows

    @property
    def nodes(self) -> Array:
        return self._x(slice(None), self._t(slice(None), self._unit))

    @cached_property
    def points(self) -> Array:
        """The points at which `cdf` is known."""
        return self._x(slice(None), self._t(slice(None), np.linspace(0, 1, self.cdf.shape[1])))

    @property
    def error(self) -> Array:
        """How much each distribution function changes if every other node is left out."""
        coarse = _cumulative(self._roots[:, ::2], 2 * _FINE)
        return np.abs(coarse / coarse[:, -1:] - self.cdf).max(axis=1)

    def quantiles(self, probabilities: Array) -> Array:
        """Return a row of quantiles for each density, at one row of probabilities or a row each."""
        rows = np.broadcast_to(probabilities, (len(self.cdf), np.shape(probabilities)[-1]))
        return np.array([np.interp(*row) for row in zip(rows, self.cdf, self.points, strict=True)])
