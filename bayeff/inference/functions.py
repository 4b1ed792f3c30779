"""The profile of any smooth function of the parameters, such as a threshold of a user's curve."""

import numpy as np

from bayeff.inference.fit import Fit
from bayeff.inference.profile import profile_limits
from bayeff.inference.target import Recharted
from bayeff.numerics.arrays import Array, Box, Function, quietly
from bayeff.numerics.derivatives import differentiate
from bayeff.numerics.maps import Map


class _Replacing(Map):
    """To the parameters, from coordinates in which `function` takes the place of one."""

    def __init__(self, function: Function, mode: Array, se: Array) -> None:
        self._function, self._mode, self._steps = function, mode, 1e-2 * se
        self.place = int(np.abs(self._gradient(mode[None])[0] * se).argmax())

    def _gradient(self, theta: Array) -> Array:
        def on_stencil(points: Array) -> Array:
            return self._function(points.reshape(-1, points.shape[-1])).reshape(points.shape[:-1])

        return differentiate(on_stencil, theta, self._steps).first

    def __call__(self, points: Array) -> Array:
        flat = points.reshape(-1, points.shape[-1])
        theta, j = flat.copy(), self.place
        theta[:, j] = self._mode[j]
        for _ in range(25):
            step = (flat[:, j] - self._function(theta)) / self._gradient(theta)[:, j]
            theta[:, j] += np.clip(step, -200 * self._steps[j], 200 * self._steps[j])
            if not (np.abs(step) > 1e-5 * self._steps[j]).any():
                break
        return np.where(np.abs(step[:, None]) < 1e-3 * self._steps[j], theta, np.nan).reshape(
            points.shape
        )

    def inverse(self, points: Array) -> Array:
        flat = points.reshape(-1, points.shape[-1]).copy()
        flat[:, self.place] = self._function(flat)
        return flat.reshape(points.shape)

    def jacobian(self, points: Array) -> Array:
        gradient, j = self._gradient(self(points)), self.place
        jacobian = np.tile(np.eye(points.shape[1]), (len(points), 1, 1))
        jacobian[:, j] = -gradient / gradient[:, j, None]
        jacobian[:, j, j] = 1 / gradient[:, j]
        return jacobian


@quietly
def function_limits(fit: Fit, function: Function, alpha: float) -> Array:
    """Return profile limits for a function, by making it one of the coordinates."""
    chart = _Replacing(function, fit.theta[0], np.sqrt(fit.covariance[0].diagonal()))
    return coordinate_limits(fit, chart, chart.place, alpha)


@quietly
def coordinate_limits(
    fit: Fit,
    chart: Map,
    place: int,
    alpha: float,
    bounds: Box | None = None,
    endless: Array | None = None,
) -> Array:
    """Return profile limits for one input of a `chart` that leaves the other coordinates alone."""
    bounds = bounds or fit.target.bounds
    if bounds is not None:
        bounds = Box(bounds.lower.copy(), bounds.upper.copy())
        bounds.lower[place], bounds.upper[place] = -np.inf, np.inf
    target = Recharted(fit.target, chart, bounds)
    theta = chart.inverse(fit.target.chart(fit.theta))
    return profile_limits(Fit(target, theta), np.eye(target.size)[[place]], alpha, endless)[0]
