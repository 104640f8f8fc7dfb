"""A record of how near the arm came to its limits. It shares no code with the gate that it scores."""

import time
from collections import defaultdict

import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.trajectory import Trajectory

AT_REST = 0.02
"""rad/s"""
_CYCLE = 0.001


class Audit:
    def __init__(self, model: franka.Model) -> None:
        self._model = model
        self.peaks: dict[str, float] = defaultdict(float)
        self.last_moved = 0.0
        self.chunk_gaps: list[float] = []
        self._cycle: int | None = None
        self._velocities, self._last_chunk = np.empty((0, 7)), 0.0

    def note(self, limit: str, used: Array | float) -> None:
        self.peaks[limit] = max(self.peaks[limit], float(np.nan_to_num(np.max(used), nan=np.inf)))

    def _joints(self, kind: str, position: Array, velocity: Array) -> None:
        model = self._model
        self.note(f"{kind} position", np.abs(2 * position - model.low - model.high) / (model.high - model.low))
        self.note(f"{kind} velocity", np.abs(velocity) / (model.speed_limit(position, velocity) + 1e-9))

    def commanded(self, reference: Trajectory, until: float) -> None:
        """The reference at every 1 ms cycle up to `until`, differenced as the arm itself does, across replacements."""
        last = int(until / _CYCLE)
        cycles = np.arange(last if self._cycle is None else self._cycle + 1, last + 1)
        if len(cycles):
            position, velocity = reference.sample(cycles * _CYCLE - reference.start)
            self._joints("commanded", position, velocity)
            self._cycle, self._velocities = last, np.vstack([self._velocities[-2:], velocity])
            if len(self._velocities) > 2:
                acceleration = np.diff(self._velocities, axis=0) / _CYCLE
                self.note("commanded acceleration", np.abs(acceleration) / self._model.acceleration)
                self.note("commanded jerk", np.abs(np.diff(acceleration, axis=0)) / _CYCLE / self._model.jerk)

    def interrupt(self) -> None:
        """The controller has stopped, and what the arm does is no longer commanded."""
        self._cycle, self._velocities = None, np.empty((0, 7))

    def measured(self, joints: Array, velocities: Array) -> None:
        self._joints("measured", joints, velocities)
        ends = franka.forward(np.array([joints, joints + _CYCLE * velocities]))[:, 7, :3, 3]
        self.note("measured tool speed", float(np.linalg.norm(ends[1] - ends[0])) / _CYCLE / 0.8)
        if np.abs(velocities).max() > AT_REST:
            self.last_moved = time.monotonic()

    def chunk(self, arrival: float, replaced: Trajectory) -> None:
        if replaced.velocity.any() and arrival - self._last_chunk < 1:
            self.chunk_gaps.append(arrival - self._last_chunk)
        self._last_chunk = arrival
