"""The control loop: observe, act, pass the gate, command."""

from collections.abc import Callable

from trajskill_core.arrays import Array
from trajskill_core.errors import TaskError
from trajskill_core.progress import Progress, ignore
from trajskill_core.robot import CLOSE, DONE, Observation, Robot
from trajskill_policy.safety import Gate

Agent = Callable[[Observation], Array]
"""Gives a chunk of actions (N, 6), one per period."""

TIME_LIMIT = 25.0


def execute(robot: Robot, agent: Agent, progress: Progress = ignore, time_limit: float = TIME_LIMIT) -> None:
    """Run `agent` until it says it is done. However this ends, the arm is braked and the gripper left as it is."""
    seen = robot.observe()
    gate, start = Gate(seen.joints), seen.time
    try:
        while (chunk := agent(seen))[0, DONE] < 0.5:
            if seen.time - start > time_limit:
                raise TaskError(f"The policy did not finish within {time_limit:.0f} s.")
            progress((seen.time - start) / time_limit)
            robot.follow(gate.command(chunk[:, :4], seen.joints, robot.now()))
            close = bool(chunk[0, CLOSE] > 0.5)
            if close != seen.closed and not seen.busy:
                robot.grip(close)
            seen = robot.observe()
    finally:
        robot.follow(gate.brake(robot.now()))
