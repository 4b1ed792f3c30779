"""The region about the MAP in which a non-linear model's BR prior is used.

In a non-linear parametrisation the BR prior can grow without limit where the model degenerates, as
where a curve goes flat. If the data rule that out, the posterior about the MAP is all there is to
report. If they do not, it is improper.
"""

import numpy as np
from scipy import special

from bayeff.likelihood.base import Evaluation
from bayeff.numerics.arrays import Array
from bayeff.priors.term import Term

_EXCLUDED = 1e-6


class Basin(Term):
    """Confines a posterior to the likelihood's 99.9999% confidence region."""

    concave = False

    def __init__(self, peak: float, size: int) -> None:
        depth = special.chdtri(size, _EXCLUDED) / 2
        self.floor = peak - depth
        self.note = f"It is confined to where the log-likelihood is within {depth:.1f} of the MAP's."

    def value(self, at: Evaluation) -> Array:
        return np.where(at.loglike > self.floor, 0.0, -np.inf)

    def is_crowded(self, loglike: Array) -> bool:
        """Say whether draws pile up at the edge, so that the edge decides the posterior."""
        return bool((loglike < self.floor + 2).mean() > 0.01)
