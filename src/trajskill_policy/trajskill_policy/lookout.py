"""Sees that nothing has moved in the camera's view, up to the very moment that the arm would start."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from trajskill_core.camera import Frame
from trajskill_core.errors import TaskError
from trajskill_core.robot import Observation
from trajskill_policy.preflight import STILL_FOR, check_still
from trajskill_policy.ros_robot import RosRobot

_LEAST_PICTURES = 3
_LONGEST_GAP = 0.2  # seconds between pictures that still count as one watch

Seen = TypeVar("Seen")


def _for_a_moment(look: Callable[[], Seen], first: Seen) -> list[Seen]:
    seen, until = [first], time.monotonic() + STILL_FOR
    while len(seen) < _LEAST_PICTURES or time.monotonic() < until:
        seen.append(look())
    return seen


def unbroken_watch(arrivals: list[float]) -> int | None:
    """Where the last `STILL_FOR` seconds begin among pictures' arrivals; None unless they were watched throughout."""
    earlier = np.flatnonzero(np.array(arrivals[: 1 - _LEAST_PICTURES]) <= arrivals[-1] - STILL_FOR)
    return int(earlier[-1]) if len(earlier) and np.diff(arrivals[earlier[-1] :]).max() < _LONGEST_GAP else None


class Lookout:
    """It also watches while a goal waits to be enabled, so that one more picture then completes the watch."""

    def __init__(self, robot: RosRobot) -> None:
        self._robot = robot
        self._earlier: deque[tuple[float, Frame]] = deque(maxlen=10)

    def during(self, wait: Callable[[Callable[[], None]], None], check: Callable[[], None]) -> None:
        """`wait` calls its argument every few milliseconds."""
        camera = self._robot.camera

        def glance() -> None:
            check()
            if frame := camera.glance():
                self._earlier.append((camera.arrival, frame))

        wait(glance)

    def check_pictures(self) -> None:
        """`watch`, with the camera alone."""
        camera = self._robot.camera
        camera.begin()
        check_still([frame.colour for _, frame in _for_a_moment(camera.next, camera.next())])

    def watch(self, check: Callable[[], None]) -> list[Observation]:
        """The last moment's observations, ending after this call began. Raises if something moves in them."""
        robot, earlier = self._robot, list(self._earlier)
        self._earlier.clear()
        robot.camera.begin(meanwhile=lambda: robot.begin(check))
        now = robot.observe()
        start = unbroken_watch([*(arrival for arrival, _ in earlier), robot.camera.arrival])
        if start is not None and not np.array_equal(earlier[-1][1].colour, now.frame.colour):
            with suppress(TaskError):  # whoever gave the enable may have been in view, and be still by now
                check_still([frame.colour for _, frame in earlier[start:]] + [now.frame.colour])
                return [*(replace(now, frame=frame) for _, frame in earlier[start:]), now]
        seen = _for_a_moment(robot.observe, now)
        check_still([one.frame.colour for one in seen])
        return seen
