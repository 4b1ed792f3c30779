"""Text in data: words for yes and no, and labels that look alike."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from bayeff.errors import listing, warn

_YES = (
    "yes y true t 1 hit found detected recovered pass passed success positive pos present win won"
)
_NO = (
    "no n false f 0 miss missed undetected fail failed failure negative neg absent loss lose lost "
    "not_found not_detected not_recovered non-detect nondetect"
)
_MEANINGS = {
    word.replace("_", " "): words is _YES for words in (_YES, _NO) for word in words.split()
}
_PLAIN = {"yes", "y", "true", "t", "1", "no", "n", "false", "f", "0"}


def fold(label: object) -> str:
    """Reduce a label to what is left without case, accents' encoding and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())


def yes_or_no(label: object) -> bool | None:
    """Return what a word such as "Yes " or "missed" means, or None if it is not recognised."""
    return _MEANINGS.get(fold(label).removesuffix(".0"))


def one_vocabulary(labels: Iterable[object]) -> bool:
    """Say whether known words are one yes and one no, however each is spelt.

    "pass", "fail" and "absent" are three outcomes, and "N" and "F" alone may be two.
    """
    words = {fold(label).removesuffix(".0") for label in labels}
    sides = [{word for word in words if _MEANINGS[word] is side} for side in (True, False)]
    return all(
        len({word[0] for word in side}) <= 1 or (all(sides) and side <= _PLAIN) for side in sides
    )


def warn_of_lookalikes(labels: Iterable[object], what: str) -> list[str]:
    """Warn of labels that differ only in case, spaces or a stop, and return that as a note."""
    groups = defaultdict(list)
    for label in labels:
        if isinstance(label, str):
            groups[fold(label).rstrip(".,;")].append(label)
    alike = [" and ".join(map(repr, group)) for group in groups.values() if len(group) > 1]
    if not alike:
        return []
    message = (
        f"{what} differ only in case, spaces or punctuation, and are kept apart: {listing(alike)}. "
        'If they are the same, apply .str.normalize("NFKC").str.strip(" .,;").str.lower().'
    )
    warn(message)
    return [message]
