"""The progress bar."""

from typing import Any


def progress_bar(description: str, total: int | None = None, unit: str = "draws") -> Any:
    """Return a tqdm bar that shows itself only once the work has taken two seconds."""
    from tqdm import tqdm

    return tqdm(desc=description, total=total, unit=f" {unit}", delay=2, leave=False)
