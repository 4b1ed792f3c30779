"""Options that several models share."""

from collections.abc import Collection
from typing import Any

from bayeff.errors import check_choice

_STATSMODELS_NAMES = {"cauchy": "cauchit"}


def link_name(link: Any, choices: Collection[str]) -> str:
    """Read a link given by name, or as one of statsmodels' link objects or classes."""
    if not isinstance(link, str):
        kind = link if isinstance(link, type) else type(link)
        if kind.__module__.startswith("statsmodels"):
            link = _STATSMODELS_NAMES.get(kind.__name__.lower(), kind.__name__.lower())
    check_choice("link", link, choices)
    return str(link)
