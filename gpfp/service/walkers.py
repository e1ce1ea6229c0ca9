"""The walkers that a service follows."""

from collections import OrderedDict
from collections.abc import Callable
from time import monotonic
from typing import Any

from starlette.exceptions import HTTPException

from gpfp.tracking.tracker import Tracker


class Walkers:
    """A Tracker for each name, kept until it has been idle too long. For use by one thread."""

    def __init__(self, new_tracker: Callable[[], Tracker], most: int, idle_seconds: float) -> None:
        self.new_tracker, self.most, self.idle_seconds = new_tracker, most, idle_seconds
        self._last_seen: OrderedDict[str, tuple[float, Tracker]] = OrderedDict()
        """The longest idle comes first."""

    def update(self, name: str, *scan: Any) -> dict[str, Any]:
        """`Tracker.update`. A scan that is refused neither adds a walker nor keeps one."""
        self.expire()
        known = self._last_seen.get(name)
        if known is None and len(self._last_seen) >= self.most:
            raise HTTPException(429, f"the service already follows its limit of {self.most:,} walkers; try again later")
        tracker = known[1] if known else self.new_tracker()
        fix = tracker.update(*scan)
        self._last_seen[name] = monotonic(), tracker
        self._last_seen.move_to_end(name)
        return fix

    def forget(self, name: str) -> None:
        self._last_seen.pop(name, None)

    def expire(self) -> None:
        oldest = monotonic() - self.idle_seconds
        while self._last_seen and next(iter(self._last_seen.values()))[0] < oldest:
            self._last_seen.popitem(last=False)
