"""The values of a formula's Python expressions, on the fitted rows and on new ones."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from bayeff.data import expressions
from bayeff.data.columns import Column, read_column
from bayeff.data.matrix import Matrix, read_matrix
from bayeff.data.table import Table
from bayeff.data.words import yes_or_no
from bayeff.errors import DataError, listing
from bayeff.numerics.arrays import Array


class Categories(NamedTuple):
    """What ``C()`` returns."""

    data: Any
    contrast: Any = None
    levels: Any = None


def _scores(first: Any, second: Any) -> Array:
    """Turn two scores into a win, a tie or a loss for the first."""
    own, other = (read_column(score, "A score").numbers() for score in (first, second))
    return (1 + np.sign(own - other)) / 2


BUILT_IN = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__} | {
    "C": Categories,
    "scores": _scores,
    "np": np,
    "pd": pd,
}


class Factors:
    """Evaluates expressions, and keeps the state of transforms such as ``center``.

    A few fitted rows' values are kept as witnesses that an expression still means what it did.
    """

    def __init__(self, fitted: Table, usage: expressions.Usage, variables: dict[str, Any]) -> None:
        self._fitted, self._usage, self.variables = fitted, usage, variables
        self._states: dict[str, tuple[Any, dict[str, Any]]] = {}
        self._witnesses: dict[str, Column | Matrix] = {}
        self._witness_rows = np.arange(max(1, min(len(fitted) // 2, 20)))

    def evaluate(self, code: str, table: Table) -> tuple[Column | Matrix, Categories | None]:
        """Return an expression's values and any ``C()`` about it."""
        name = expressions.variable(expressions.parse(code))
        if name in table.columns:
            found = table.columns[name]
            return replace(found, note=None) if isinstance(found, Column) else found, None
        if code in self._witnesses and table is not self._fitted:
            self._check_rows_stand_alone(code)
        column, wrapped = self._compute(code, table)
        if table is self._fitted:
            self._witnesses.setdefault(code, column.take(self._witness_rows))
        return column, wrapped

    def _repeats(self, code: str, column: Column | Matrix) -> bool:
        new, old = (
            c.columns if isinstance(c, Matrix) else np.asarray(c.values)
            for c in (column, self._witnesses[code])
        )
        return np.allclose(new, old, 1e-9, 0) if old.dtype == float else np.array_equal(new, old)

    def _check_rows_stand_alone(self, code: str) -> None:
        with suppress(DataError):
            if self._repeats(code, self._compute(code, self._fitted.take(self._witness_rows))[0]):
                return
        self.check_unchanged()
        raise DataError(
            f"The formula's {code} depends on all the rows together, so it would mean something "
            "else for new ones. Use center() or standardize(), or make it a column first."
        )

    def check_unchanged(self) -> None:
        """Refuse to go on if a caller's variable or function has changed since the fit."""
        for code in self._witnesses if self.variables else ():
            if not self._repeats(
                code, self._compute(code, self._fitted)[0].take(self._witness_rows)
            ):
                raise DataError(
                    f"The formula's {code} no longer gives the values that were fitted. Restore "
                    f"{listing(self.variables)}, or fit again."
                )

    def _compute(self, code: str, table: Table) -> tuple[Column | Matrix, Categories | None]:
        used = [name for name in expressions.Usage.of([code]).values if name in table.columns]
        data = {name: self._as_series(table.columns[name], name, code) for name in used}
        try:
            with np.errstate(all="ignore"):
                value = self._run(code, data)
        except patsy.PatsyError as error:
            doubts = (getattr(table.columns[name], "doubt", None) for name in used)
            raise DataError(
                next(filter(None, doubts), f"The formula's {code} fails: {error.message}.")
            ) from error
        wrapped = value if isinstance(value, Categories) else None
        value = wrapped.data if wrapped else value
        if np.ndim(value) == 0 or len(value) != len(table):
            raise DataError(f"The formula's {code} must give one value for each row.")
        if np.ndim(value) == 2:
            column: Column | Matrix = read_matrix(np.asarray(value), code)
        else:
            column = read_column(value, code, labels=wrapped is not None)
        numbers = column.columns if isinstance(column, Matrix) else column.values
        undefined: Any = column.missing
        if numbers.dtype == float:
            undefined = np.atleast_2d(~np.isfinite(numbers)).any(axis=0)
        if undefined is not None and undefined.any():
            row = undefined.argmax()
            given = listing(f"{name} = {series[row]}" for name, series in data.items())
            raise DataError(
                f"The formula's {code} is infinite or undefined in row {table.index[row]} "
                f"({given}). Change the expression, or leave such rows out with subset=."
            )
        return column, wrapped

    def _as_series(self, column: Column | Matrix, name: str, code: str) -> Any:
        if isinstance(column, Matrix):
            return column.columns.T
        values = column.values
        if name in self._usage.negated and values.dtype != bool:
            # On integers, ~ would give -1 and -2.
            coded = column.categories()
            meanings = [yes_or_no(level) for level in coded.categories]
            if None in meanings:
                raise DataError(
                    f"The formula negates {name}, which must then be true or false in every row."
                )
            values = np.array(meanings, bool)[coded.codes]
        elif (
            values.dtype == np.int64
            and name not in self._usage.labels
            and re.search(r"\*|pow|square|prod", code)
        ):
            values = values.astype(float)  # Powers and products of integers overflow silently.
        return pd.Series(replace(column, values=values).with_gaps(), name=name, copy=True)

    def _run(self, code: str, data: dict[str, Any]) -> Any:
        def quoted(name: str) -> Any:
            return data[name] if name in data else self.variables[name]

        data = {**data, "Q": quoted} if "Q" not in data else data
        if code not in self._states:
            factor, state = patsy.EvalFactor(code), dict[str, Any]()
            environment = patsy.EvalEnvironment([self.variables, BUILT_IN])
            for turn in range(factor.memorize_passes_needed(state, environment)):
                try:
                    factor.memorize_chunk(state, turn, data)
                    factor.memorize_finish(state, turn)
                except ValueError as error:
                    raise patsy.PatsyError(str(error)) from error
            self._states[code] = factor, state
        factor, state = self._states[code]
        return factor.eval(state, data)
