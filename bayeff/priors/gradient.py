"""A prior known only by its gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bayeff.numerics.arrays import Array
from bayeff.priors.base import Prior


@dataclass(frozen=True, repr=False)
class GradientPrior(Prior):
    """Any prior known only by the gradient of its log-density.

    Its density is the gradient's integral along the ray from the MAP.

    Parameters
    ----------
    func : callable
        Takes a parameter vector, ordered like ``params``, and returns the gradient.
    vectorized : bool
        Whether `func` also takes a 2-D array with a vector in each row, which is much faster.

    Examples
    --------
    A Gamma(1.6, scale 2.5) prior on a rate:

    >>> prior = bf.GradientPrior(lambda rate: 0.6 / rate - 1 / 2.5)
    """

    func: Callable[[Array], Any]
    vectorized: bool = False

    def __post_init__(self) -> None:
        if not callable(self.func):
            raise TypeError(f"GradientPrior takes a function of the parameters, not {self.func!r}.")

    def gradient(self, params: Array) -> Any:
        return self.func(params)

    def __repr__(self) -> str:
        return f"GradientPrior({getattr(self.func, '__name__', type(self.func).__name__)})"
