"""A design matrix with named columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayeff import limits
from bayeff.data.columns import read_column
from bayeff.data.frames import is_frame, select
from bayeff.errors import DataError, listing
from bayeff.numerics.arrays import Array, blocks


@dataclass(frozen=True)
class Matrix:
    """Numbers that belong to bayeff, transposed: a row of `columns` is a column of the design."""

    columns: Array
    labels: tuple[str, ...] | None = None
    missing: Array | None = None
    index: pd.Index | None = None

    def __len__(self) -> int:
        return self.columns.shape[1]

    def take(self, rows: Array) -> "Matrix":
        missing = None if self.missing is None else self.missing[rows]
        return replace(self, columns=np.ascontiguousarray(self.columns[:, rows]), missing=missing)

    @cached_property
    def intercept(self) -> int | None:
        """The place of the first constant column that is not zero."""
        head = self.columns[:, :16]
        for j in np.flatnonzero((head == head[:, :1]).all(axis=1)).tolist():
            if len(self) and head[j, 0] != 0 and (self.columns[j] == head[j, 0]).all():
                return j
        return None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The labels or, as in statsmodels, "const", "x1", "x2" and so on."""
        if self.labels is not None:
            return self.labels
        names = [f"x{j + 1}" for j in range(len(self.columns) - (self.intercept is not None))]
        if self.intercept is not None:
            names.insert(self.intercept, "const")
        return tuple(names)


def check_shape(rows: int, columns: int, culprit: str = "") -> None:
    """Refuse a design that is too large, before it is built."""
    if columns > limits.MAX_COLUMNS:
        raise DataError(
            f"The design would have {columns:,} columns; the limit is {limits.MAX_COLUMNS:,}. "
            f"{culprit}".strip()
        )
    limits.check_size(
        "The design",
        rows * columns,
        culprit or "Group identical rows, with trials= or freq_weights=.",
    )


def read_matrix(values: Any, name: str) -> Matrix:
    """Copy an array, a sparse matrix, a frame or a single column."""
    if isinstance(values, Matrix):
        return values
    if sparse.issparse(values):
        check_shape(*values.shape)
        values = values.toarray()
    if isinstance(values, pd.Series):
        values = values.to_frame("x1" if values.name is None else values.name)
    if is_frame(values):
        frame = select(values)
        labels = tuple(map(str, frame.columns))
        if len(set(labels)) < len(labels):
            repeated = listing(dict.fromkeys(label for label in labels if labels.count(label) > 1))
            raise DataError(f"{name} has more than one column named {repeated}. Rename them.")
        return _from_frame(frame, labels)
    try:
        array = (
            np.ma.filled(values.astype(float), np.nan)
            if np.ma.isMaskedArray(values)
            else np.asarray(values)
        )
    except ValueError:
        raise DataError(f"The rows of {name} differ in length.") from None
    if array.ndim not in (1, 2):
        raise DataError(f"{name} must have rows and columns, not the shape {array.shape}.")
    array = array[:, None] if array.ndim == 1 else array
    if array.dtype.kind not in "biuf":
        return replace(
            _from_frame(
                pd.DataFrame(array), [f"Column {j} of {name}" for j in range(array.shape[1])]
            ),
            labels=None,
        )
    check_shape(*array.shape)
    columns, finite = np.empty(array.shape[::-1]), True
    for block in blocks(len(array), 2**15 / max(1, min(array.shape[1], 64))):
        columns[:, block] = array[block].T
        finite = finite and bool(np.isfinite(array[block]).all())
    missing: Any = None if finite else np.isnan(columns).any(axis=0)
    return Matrix(columns, None, missing)


def _from_frame(frame: pd.DataFrame, labels: Any) -> Matrix:
    check_shape(*frame.shape)
    columns, missing = np.empty(frame.shape[::-1]), np.zeros(len(frame), bool)
    for j, label in enumerate(labels):
        column = read_column(frame.iloc[:, j], label)
        try:
            columns[j] = column.numbers()
        except DataError as error:
            raise DataError(f"{error} For categories, use from_formula.") from None
        if column.missing is not None:
            missing |= column.missing
            columns[j, column.missing] = np.nan
    return Matrix(columns, tuple(labels), missing)
