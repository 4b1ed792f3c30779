"""A model as the arguments that would make it again."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from bayeff.data.matrix import Matrix
from bayeff.priors.base import Prior

if TYPE_CHECKING:
    from bayeff.models.base import BayesianModel

_Model = TypeVar("_Model", bound="BayesianModel")


def recipe(model: "BayesianModel") -> dict[str, Any]:
    """Return the rows and columns that a model uses, and the call that it came from."""
    formula = model._formula
    if formula is None:
        table = model._source_table
        return {
            "formula": None,
            "columns": model._arguments(),
            "index": table.index,
            "options": model._options,
            "data_notes": table.notes,
        }
    columns, per_row = formula.columns_and_options()
    return {
        "formula": formula.text,
        "columns": columns,
        "index": formula.table.index,
        "options": model._options | per_row,
        "variables": formula.variables,
        "data_notes": formula.notes,
    }


def rebuild(kind: type[_Model], recipe: dict[str, Any], prior: Prior) -> _Model:
    """Make a model from a recipe, through the public constructors."""
    columns, index = recipe["columns"], recipe["index"]
    if recipe["formula"] is None:
        first = next(iter(columns))
        model = kind(
            **columns | {first: replace(columns[first], index=index)},
            prior=prior,
            **recipe["options"],
        )
    else:
        matrices = {
            name: column.columns.T for name, column in columns.items() if isinstance(column, Matrix)
        }
        frame = pd.DataFrame(
            {name: column.with_gaps() for name, column in columns.items() if name not in matrices},
            pd.RangeIndex(len(index)),
        )
        scope = recipe["variables"] | matrices
        model = kind.from_formula(
            recipe["formula"],
            frame.set_axis(index),
            prior=prior,
            eval_env=scope,
            **recipe["options"],
        )
    known = model._source_table.notes if model._formula is None else model._formula.notes
    lost = [note for note in recipe["data_notes"] if note not in known]
    known += lost
    model._notes += lost
    return model
