"""The kitchen as a `Robot` in this process, with the delay of a real camera and network."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trajskill_core import franka
from trajskill_core.robot import RATE_HZ, Observation
from trajskill_core.trajectory import Trajectory
from trajskill_sim.any_kitchen import AnyKitchen


class SimulatedRobot:
    """Each observation arrives `latency` seconds after it was taken. `on_frame` is called as each is taken."""

    def __init__(self, kitchen: AnyKitchen, latency: float, on_frame: Callable[[Observation], None]) -> None:
        self._kitchen, self._latency, self._on_frame = kitchen, latency, on_frame
        self._taken: deque[Observation] = deque()
        self._next_frame, self._closed, self._force = kitchen.time, False, 0.0

    def observe(self) -> Observation:
        kitchen = self._kitchen
        due = (self._taken[0].time if self._taken else self._next_frame) + self._latency
        while self._next_frame <= due:
            kitchen.advance(self._next_frame - kitchen.time)
            self._taken.append(Observation(kitchen.time, kitchen.render(), kitchen.joints, kitchen.width, False, False))
            self._on_frame(self._taken[-1])
            self._next_frame += 1 / RATE_HZ
        kitchen.advance(due - kitchen.time)
        seen = self._taken.popleft()
        before, self._force = self._force, float(np.linalg.norm(kitchen.force))
        lasting = min(before, self._force)  # a real arm's estimate is filtered, and misses an impact's spike
        return replace(seen, closed=self._closed, busy=kitchen.gripper_busy_until > seen.time, force=lasting)

    def now(self) -> float:
        return self._kitchen.time

    def follow(self, trajectory: Trajectory) -> None:
        self._kitchen.follow(trajectory)

    def grip(self, close: bool) -> None:
        self._closed = close
        self._kitchen.move_fingers(0 if close else franka.MAX_WIDTH, 0.1)
