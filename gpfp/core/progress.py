"""Progress bars for long work."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any


def progress(what: str, total: int) -> Any:
    """A bar that appears after two seconds on a terminal, if the `gpfp` logger shows information."""
    from tqdm import tqdm  # not worth importing for one scan

    wanted = logging.getLogger("gpfp").isEnabledFor(logging.INFO)
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    return tqdm(desc=what, total=total, delay=2, leave=False, disable=None if wanted else True, bar_format=layout)


def with_progress(items: Iterable[Any], what: str, total: int, least: int = 2) -> Iterator[Any]:
    """The items, with a bar if there are at least so many."""
    if total < least:
        yield from items
        return
    with progress(what, total) as bar:
        for item in items:
            bar.update()
            yield item
