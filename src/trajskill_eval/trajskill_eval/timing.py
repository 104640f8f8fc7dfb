"""How every speed figure is taken."""

import statistics
import time
from collections.abc import Callable

_LEAST_REPEATS, _MOST_REPEATS, _ENOUGH_SECONDS = 3, 200, 1.5
_SLOW = 5.0  # seconds past which one repeat says as much as three


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def warm_seconds(work: Callable[[], object]) -> float:
    """The median of some repeats. Call it once beforehand, so that it has loaded what it needs."""
    times = [seconds_of(work)]
    while (
        times[0] < _SLOW
        and len(times) < _MOST_REPEATS
        and (len(times) < _LEAST_REPEATS or sum(times) < _ENOUGH_SECONDS)
    ):
        times.append(seconds_of(work))
    return statistics.median(times)
