"""The two sides and the outcome of paired comparisons."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeff.data.columns import Column
from bayeff.data.table import Table
from bayeff.data.words import fold, yes_or_no
from bayeff.errors import DataError, listing
from bayeff.numerics.arrays import Array

_RESULTS = {"tie": 0.5, "draw": 0.5, "tied": 0.5, "drawn": 0.5, "w": 1.0, "l": 0.0, "d": 0.5}


def read_items(table: Table) -> tuple[pd.Index, Array, Array]:
    """Return the sorted items, and the numbers of each game's first and second."""
    sides = [table.columns[name].categories() for name in ("first", "second")]
    levels = [side.categories for side in sides]
    if len({pd.api.types.is_numeric_dtype(level) for level in levels}) > 1:
        levels = [level.astype(str) for level in levels]
    items = levels[0].union(levels[1], sort=False)
    items = items[pd.factorize(np.asarray(items), sort=True)[0].argsort()]
    first, second = (
        items.get_indexer(level).astype(np.int32)[side.codes]
        for level, side in zip(levels, sides, strict=True)
    )
    table.require(
        first != second, "first", "An item cannot play itself. Correct or remove that game."
    )
    return items, first, second


def _by_winners_name(table: Table, winner: pd.Categorical, means_tie: Array) -> Array | None:
    """Return the first item's scores, if each outcome is one of its game's items or a tie."""
    first, second = (
        winner.categories.get_indexer(side.categories)[side.codes] == winner.codes
        for side in (table.columns[name].categories() for name in ("first", "second"))
    )
    # An item may be called "D", and that is then no draw.
    is_item = np.bincount(winner.codes[first | second], minlength=len(means_tie)) > 0
    tie = (means_tie & ~is_item)[winner.codes]
    return np.where(tie, 0.5, first) if (first | second | tie).all() else None


def score_outcomes(table: Table, outcomes: Mapping[Any, float] | None) -> Column:
    """Turn labelled outcomes into the first item's score: 1, 0.5 or 0."""
    endog = table.columns["endog"]
    coded = endog.categories()
    labels = coded.categories.tolist()
    if outcomes is None:
        words = [fold(label) for label in labels]
        # Beside W and L, a T is a tie and not "true".
        results = _RESULTS if set(words) <= {"t", "f"} else _RESULTS | {"t": 0.5}
        scores = [results.get(word, yes_or_no(word)) for word in words]
        named = _by_winners_name(table, coded, np.array([score == 0.5 for score in scores]))
        if named is not None:
            return replace(endog, values=named, doubt=None)
    else:
        if not all(score in (0, 0.5, 1) for score in outcomes.values()):
            raise ValueError(
                f"outcomes={outcomes!r} must map each label to 1, 0.5 or 0: the first item's score."
            )
        folded = {fold(label): score for label, score in outcomes.items()}
        scores = [outcomes.get(label, folded.get(fold(label))) for label in labels]
    if None in scores:
        unknown = listing(
            repr(label) for label, score in zip(labels, scores, strict=True) if score is None
        )
        raise DataError(
            f"The outcome {endog.name} has {unknown}, whose meaning is not known. Give the first "
            'item\'s score for every label, as in outcomes={"left": 1, "tie": 0.5, "right": 0}.'
        )
    return replace(endog, values=np.array(scores, float)[coded.codes], doubt=None)
