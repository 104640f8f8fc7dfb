"""Progress reports, which double as cancellation points: a callback may raise."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called with the fraction done, from 0 to 1."""


def ignore(_fraction: float) -> None:
    """Report nowhere."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """Progress of a step that spans `start` to `end` of the whole."""
    return lambda fraction: progress(start + (end - start) * fraction)
