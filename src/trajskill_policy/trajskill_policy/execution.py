"""The control loop: observe, act, pass the gate, command."""

from collections.abc import Callable
from functools import partial

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import FaultError, TaskError
from trajskill_core.progress import Progress, ignore
from trajskill_core.robot import CLOSE, DONE, Observation, Robot
from trajskill_policy.safety import Gate, Limits

Agent = Callable[[Observation], Array]
"""Gives a chunk of actions (N, 6), one per period."""

TIME_LIMIT = 25.0
MISSES = 3
"""Grasps in a row that may close on nothing."""
_WILD = 0.3  # metres outside the workspace


def _check(chunk: Array, limits: Limits) -> None:
    """The gate would clip a wild chunk, but nothing else in it could be trusted: least of all the gripper's flag."""
    if not np.isfinite(chunk).all():
        raise FaultError("The policy gave a non-finite command. Check the checkpoint and the camera's depth.")
    low = [*np.subtract(limits.cell.workspace_min, _WILD), -2 * np.pi, 0, 0]
    high = [*np.add(limits.cell.workspace_max, _WILD), 2 * np.pi, 1, 1]
    if ((chunk < low) | (chunk > high)).any():
        raise FaultError("The policy gave a wild command, far out of the workspace. Check the checkpoint.")


def execute(
    robot: Robot,
    agent: Agent,
    progress: Progress = ignore,
    time_limit: float = TIME_LIMIT,
    limits: Limits | None = None,
) -> None:
    """Run `agent` until it says it is done. However this ends, the arm is braked and the gripper left as it is."""
    seen = robot.observe()
    gate, start, misses, grasping = Gate(seen.joints, limits), seen.time, 0, False
    try:
        while True:
            if grasping and not seen.busy:
                grasping, misses = False, 0 if seen.holding else misses + 1
                if misses == MISSES:
                    raise FaultError(f"The grasp missed {MISSES} times. Check the calibration and the object's size.")
            _check(chunk := agent(seen), gate.limits)
            if chunk[0, DONE] >= 0.5:
                return
            if seen.time - start > time_limit:
                held_back = f" The {gate.refusal} limit holds the arm back." if gate.refusal else ""
                raise TaskError(f"The move did not finish within {time_limit:.0f} s.{held_back}")
            progress((seen.time - start) / time_limit)
            robot.follow(gate.promptly(partial(gate.command, chunk[:, :4], seen.joints, force=seen.force), robot.now))
            close = bool(chunk[0, CLOSE] > 0.5)
            if close != seen.closed and not seen.busy:
                robot.grip(close)
                grasping = close
            seen = robot.observe()
    finally:
        robot.follow(gate.promptly(gate.brake, robot.now))
