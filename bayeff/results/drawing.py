"""From a fit to its posterior, with the checks before and after sampling."""

from typing import TYPE_CHECKING, NoReturn

import numpy as np

from bayeff import limits
from bayeff.errors import ImproperPosteriorError, listing, warn
from bayeff.inference.basin import Basin
from bayeff.inference.propriety import heavy_direction, known_to_be_proper
from bayeff.inference.ray import log_posterior, path_dependence
from bayeff.inference.target import Target
from bayeff.numerics.arrays import Array, quietly
from bayeff.results.posterior import Posterior
from bayeff.sampling import choice
from bayeff.sampling.density import Density

if TYPE_CHECKING:
    from bayeff.results.base import BayesianResults

_PATH_MATTERS = 0.1
"""In posterior standard deviations."""


@quietly
def draw_posterior(
    results: "BayesianResults",
    draws: int,
    method: str,
    seed: int,
    step: float | None,
    weight: float | None,
) -> Posterior:
    """Sample or integrate a fit's posterior."""
    model = results.model
    results._require_covariance()
    limits.check_size(
        "The draws", draws * model.nparams, "Ask for fewer.", limits.MAX_DRAWN_NUMBERS
    )
    density = model._density(results._fit)
    _refuse_improper(results, density)
    source = choice.sample(
        density, model._to_params, method, draws, np.random.default_rng(seed), step, weight
    )
    posterior, basin = Posterior(model, source, seed), _basin(density)
    if basin and method not in ("taylor", "rao", "laplace"):
        some = posterior._draws[:: max(1, posterior._count // 1000)]
        loglike = Target(density.target.likelihood, []).value(some)
        if basin.is_crowded(loglike):
            _raise_improper(results, density, some[loglike.argmin()] - density.mode)
    if density.target.implicit and method not in ("taylor", "rao"):
        _measure_path_dependence(posterior, density)
    return posterior


def _refuse_improper(results: "BayesianResults", density: Density) -> None:
    if known_to_be_proper(density.target):
        return
    own = density.factor @ density.factor.T
    axes = np.concatenate([density.factor.T, own / np.sqrt(own.diagonal())[:, None]])
    directions, dimensions = np.concatenate([axes, -axes]), np.ones(2 * len(axes))
    for direction, dimension in results._escape_cones():
        length = np.linalg.norm(np.linalg.solve(density.factor, direction))
        directions, dimensions = (
            np.vstack([directions, direction / length]),
            np.append(dimensions, dimension),
        )
    heavy = heavy_direction(density.target, density.mode, directions, dimensions, density.bounds)
    if heavy is None and _basin(density):
        heavy = _higher_point(density)
    if heavy is not None:
        _raise_improper(results, density, heavy)


def _basin(density: Density) -> Basin | None:
    return next((term for term in density.target.terms if isinstance(term, Basin)), None)


def _higher_point(density: Density) -> Array | None:
    """Look far and wide for a density above the MAP's, and return the step to it."""
    free, random = density.unconstrained(), np.random.default_rng(0)
    count = int(np.clip(1e8 / density.cost, 30, 400))
    theta = free.to_working(random.standard_normal((count, free.size)) * np.geomspace(2, 30, count)[:, None])
    values = log_posterior(density.target, density.mode, np.vstack([density.mode, theta]))
    return theta[values[1:].argmax()] - density.mode if values[1:].max() > values[0] + 3 else None


def _raise_improper(results: "BayesianResults", density: Density, direction: Array) -> NoReturn:
    moved = np.abs(results.model._to_params.jacobian(density.mode[None])[0] @ direction) / results.bse
    raise ImproperPosteriorError(
        f"Under {results.model.prior!r} the posterior is improper: it does not fall off fast enough in "
        f"{listing(moved.index[moved >= 0.5 * moved.max()])} to have finite mass. The MAP and "
        'summary(method="wald") still stand. For a posterior, use JeffreysPrior() or a proper prior.'
    )


def _measure_path_dependence(posterior: Posterior, density: Density) -> None:
    shift = 0.0
    if density.size > 1:
        count = int(np.clip(3e8 / density.cost, 20, 300))
        chosen = posterior._draws[
            np.linspace(0, posterior._count - 1, min(count, posterior._count)).astype(int)
        ]
        shift = path_dependence(
            density.target, density.mode, posterior._model._to_params.inverse(chosen)
        )
    posterior.path_dependence = shift
    note = (
        "The prior is implicit: its density is its gradient's integral along the ray from the MAP. "
        f"Moving that anchor shifts a posterior mean by up to {shift:.2g} sd."
    )
    if basin := _basin(density):
        note += f" {basin.note}"
    if shift > _PATH_MATTERS:
        note += " The path matters here, so compare with JeffreysPrior(), which has a density of its own."
        warn(note)
    posterior.notes.append(note)
