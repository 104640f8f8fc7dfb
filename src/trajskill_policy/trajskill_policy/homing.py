"""The way home: straight up, clear of the counter's things, then straight in joint space. It needs no camera."""

from functools import partial

import numpy as np

from trajskill_core import franka
from trajskill_core.errors import TaskError
from trajskill_policy.motion import PERIOD
from trajskill_policy.ros_robot import RosRobot
from trajskill_policy.safety import Gate, Limits

_CLEAR = 0.2  # metres above the table
_ARRIVED = 0.02
_TIME_LIMIT = 10.0  # at full speed


def go_home(robot: RosRobot, limits: Limits, release: bool) -> None:
    """The fingers keep what they hold, unless `release`."""
    if release:
        robot.grip(False)
    while robot.gripper.busy:
        robot.pause(PERIOD)
    arm, start = robot.arm, robot.now()
    gate, tcp = Gate(arm.joints(), limits), franka.forward(arm.joints())[7]
    clear = limits.cell.table_height + _CLEAR
    above, rising = tcp[:3, 3].copy(), tcp[2, 3] < clear
    above[2] = clear + 0.1
    try:
        while True:
            joints = arm.joints()
            tool = franka.forward(joints)[7, :3, 3]
            rising = rising and tool[2] < clear and not gate.refusal
            above[2] = tool[2] + 0.11
            goal = (
                franka.reach(above[None], tcp[None, :3, :3], joints, model=limits.model)[0] if rising else franka.HOME
            )
            trajectory = gate.promptly(partial(gate.command_joints, goal, joints, force=arm.force), robot.now)
            robot.follow(trajectory)
            # Judged on the reference: a real arm has a standing error, which the gate keeps small.
            left, measured = np.abs([trajectory.at(robot.now())[0], joints] - franka.HOME).max(axis=1)
            if left < _ARRIVED and measured < 5 * _ARRIVED:
                return
            if robot.now() - start > _TIME_LIMIT / limits.pace:
                held_back = f": the {gate.refusal} limit holds it back" if gate.refusal else ""
                raise TaskError(f"The arm did not reach its home pose{held_back}. Guide it there by hand.")
            robot.pause(PERIOD)
    finally:
        robot.follow(gate.promptly(gate.brake, robot.now))
