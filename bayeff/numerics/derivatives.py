"""Central differences for a stack of points, from one call of the function."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayeff.numerics.arrays import Array, Function


class Derivatives(NamedTuple):
    """A function's value and derivatives, with the parameter axes last."""

    value: Array
    first: Array
    second: Array


@cache
def _stencil(size: int, second: bool) -> tuple[Array, Array, Array]:
    """Return the offsets, and their weights for first and second derivatives."""
    unit = np.eye(size)
    pairs = list(combinations(range(size), 2)) if second else []
    corners = [sign * (unit[i] + unit[j]) for i, j in pairs for sign in (1, -1)]
    offsets = np.vstack([np.zeros(size), unit, -unit, 2 * unit, -2 * unit, *corners])
    first = np.zeros((len(offsets), size))
    first[1 : 4 * size + 1] = np.vstack([8 * unit, -8 * unit, -unit, unit]) / 12
    if not second:
        return offsets, first, np.empty((len(offsets), 0, 0))
    curvature = np.zeros((len(offsets), size, size))
    for j in range(size):
        curvature[1 + j : 4 * size + 1 : size, j, j] = np.array([16, 16, -1, -1]) / 12
    for number, (i, j) in enumerate(pairs):
        corner = 4 * size + 1 + 2 * number
        for a, b in ((i, j), (j, i)):
            curvature[corner : corner + 2, a, b] = 0.5
            curvature[[1 + i, 1 + size + i, 1 + j, 1 + size + j], a, b] = -0.5
    return offsets, first, curvature


def differentiate(
    function: Function, points: Array, steps: Array, second: bool = False
) -> Derivatives:
    """Differentiate `function` at each of `points`.

    The function is called once, on an array of shape (stencil, points, parameters), and keeps the
    two leading axes. The stencil reaches two `steps` from each point.
    """
    count, size = points.shape
    offsets, first_weights, second_weights = _stencil(size, second)
    steps = np.broadcast_to(steps, points.shape)
    values = function(points + offsets[:, None, :] * steps)
    changes = values - values[0]
    steps = steps.reshape(count, *[1] * (values.ndim - 2), size)
    first = np.tensordot(changes, first_weights, (0, 0)) / steps
    curvature = np.tensordot(changes, second_weights, (0, 0))
    if second:
        curvature = curvature / steps[..., None] / steps[..., None, :]
    return Derivatives(values[0], first, curvature)


def jacobian(function: Function, points: Array) -> Array:
    """Differentiate a smooth change of coordinates, with steps relative to the points' size."""
    return differentiate(function, points, 1e-4 * np.maximum(np.abs(points), 1e-2)).first
