"""A logarithmic barrier that keeps every row's linear predictor positive."""

from typing import Any

import numpy as np

from bayeff.likelihood.base import Evaluation
from bayeff.numerics.arrays import Array
from bayeff.priors.term import Term


class Barrier(Term):
    """`height` times the sum of the logarithms of a GLM's predictors."""

    def __init__(self, likelihood: Any, height: float) -> None:
        self._design, self._height = likelihood.design, height / likelihood.design.shape[0] ** 0.5
        self._offset = 0.0 if likelihood.offset is None else likelihood.offset

    def _predictor(self, theta: Array) -> Array:
        return self._design.predict(theta) + self._offset

    def value(self, at: Evaluation) -> Array:
        return self._height * np.log(self._predictor(at.theta)).sum(axis=-1)

    def gradient(self, at: Evaluation) -> Array:
        return self._design.project(self._height / self._predictor(at.theta))

    def curvature(self, theta: Array) -> Array:
        return self._design.gram(self._height / self._predictor(theta) ** 2)
