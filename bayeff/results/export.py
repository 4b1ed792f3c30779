"""Draws in ArviZ's containers."""

from typing import TYPE_CHECKING, Any

from bayeff import limits
from bayeff.numerics.arrays import Array, in_blocks

if TYPE_CHECKING:
    from bayeff.models.base import BayesianModel


def to_arviz(model: "BayesianModel", chains: Array, log_likelihood: bool) -> Any:
    """Wrap draws, given by chain, draw and parameter."""
    import arviz
    import xarray

    def named(name: str) -> str:
        # A slash would be read as a path, and the dimensions' own names are taken.
        return name.replace("/", "\u2215") + "_" * (name in ("chain", "draw", "row"))

    count, length, size = chains.shape
    coords = {"chain": range(count), "draw": range(length)}
    response = named(model.endog_names)
    variables = {
        named(name): (("chain", "draw"), chains[..., j].copy())
        for j, name in enumerate(model.exog_names)
    }
    groups: dict[str, Any] = {
        "posterior": xarray.Dataset(variables, coords),
        "observed_data": xarray.Dataset(
            {response: ("row", model.endog)}, {"row": range(model.nobs)}
        ),
    }
    if log_likelihood:
        limits.check_size(
            "The pointwise log-likelihood",
            count * length * model.nobs,
            "Pass log_likelihood=False.",
        )
        shares = in_blocks(model._pointwise, chains.reshape(-1, size), 2**18 / model.nobs)
        groups["log_likelihood"] = xarray.Dataset(
            {response: (("chain", "draw", "row"), shares.reshape(count, length, -1))},
            coords | {"row": range(model.nobs)},
        )
    return (
        arviz.InferenceData(**groups)
        if arviz.__version__.startswith("0.")
        else xarray.DataTree.from_dict(groups)
    )
