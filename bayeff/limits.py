"""The sizes past which bayeff refuses at once rather than exhaust memory."""

from bayeff.errors import DataError

MAX_COLUMNS = 5_000
"""Parameters whose information matrix is inverted: design columns, or items and covariates."""

MAX_NUMBERS = 500_000_000
"""Numbers in any one array (4 GB): a design, simulated responses, a pointwise log-likelihood."""

MAX_DRAWN_NUMBERS = 100_000_000
"""Draws times parameters. Lower than `MAX_NUMBERS`, since the diagnostics make copies."""

MAX_CELLS = 10_000_000
"""Cells of a `Binomial` formula."""


def check_size(what: str, numbers: float, remedy: str, limit: int = MAX_NUMBERS) -> None:
    """Refuse to allocate an array of more than `limit` numbers."""
    if numbers > limit:
        raise DataError(
            f"{what} would hold {numbers:,.0f} numbers; the limit is {limit:,}. {remedy}"
        )
