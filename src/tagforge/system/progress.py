"""Progress bars, drawn on standard error when it is a terminal."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(description: str, items: Iterable[Any] | None = None, total: float | None = None) -> tqdm:
    """Iterate over the result, or use it as a context manager and call `update`."""
    return tqdm(items, desc=description, total=total, disable=None, leave=False, delay=0.5)
