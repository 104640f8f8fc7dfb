"""The gate that every command passes: what leaves it is finite, within every limit, and ends at rest."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from trajskill_core import collision, franka
from trajskill_core.arrays import Array, limit_norm
from trajskill_core.cell import Cell
from trajskill_core.errors import FaultError, TaskError
from trajskill_core.trajectory import Trajectory
from trajskill_policy.motion import Effort, chase

TOOL_SPEED = 0.8
"""m/s at full speed."""
LEASH = 0.02
"""The furthest that a Cartesian target is from the measured tool."""
WORKSPACE_SLACK = 0.005
"""How far a path may bulge out of the workspace, between setpoints that are inside it."""
TAKE_OVER = 0.4
_REACH, _TURN = 0.11, 0.6  # the furthest that a setpoint leads the reference, at full speed
_FINGERTIPS = 0.012  # they reach past the TCP
_LANDING = 0.25  # share of its height that the tool may not aim below: the servos overshoot a hard stop
_SAMPLING = 0.02
_HELD_UP = 0.03
_MEMORY = 0.5  # the age that a measurement may have
_STRAY = 0.03  # metres between the tool and its recent reference that mean a blocked arm


@dataclass(frozen=True)
class Limits:
    cell: Cell = field(default_factory=Cell)
    pace: float = 1.0  # fraction of full speed

    @property
    def model(self) -> franka.Model:
        return franka.MODELS[self.cell.robot_type]

    def check_force(self, newtons: float) -> None:
        if not newtons <= self.cell.max_force:
            raise FaultError(
                f"The arm is blocked: it meets a force of {newtons:.0f} N, over max_force ({self.cell.max_force:.0f}). "
                "Clear its way; if nothing touches it, set the end effector's load in Desk."
            )

    def violation(self, trajectory: Trajectory) -> str:
        """The limit that a trajectory breaks, if any. One that starts out of bounds may only come back."""
        model, cell, knots = self.model, self.cell, trajectory.time
        if not (np.isfinite(trajectory.position).all() and np.isfinite(trajectory.velocity).all()):
            return "finite values"
        times = np.union1d(np.arange(0, knots[-1], _SAMPLING) + 1e-6, knots)
        position, velocity, acceleration = trajectory.motion(times)
        frames = franka.forward(position)
        tool, (lowest, apart) = frames[:, 7, :3, 3], collision.clearances(frames)
        tool_velocity = (velocity[:, None] @ np.cross(frames[:, :7, :3, 2], tool[:, None] - frames[:, :7, :3, 3]))[:, 0]
        margin, spans = franka.END_MARGIN / 2, np.diff(times)[:, None] + 1e-6
        rates = {  # the spare shares cover what lies between samples, and a message's delay
            "joint velocity": np.abs(velocity) - 0.95 * model.speed_limit(position, velocity),
            "joint acceleration": np.abs(acceleration) - 0.81 * model.acceleration,
            "joint jerk": np.abs(np.diff(acceleration, axis=0)) / spans - 0.5 * model.jerk,
            "tool speed": np.linalg.norm(tool_velocity[1:], axis=1) - 0.97 * TOOL_SPEED * self.pace,
        }
        places = {
            "joint range": np.maximum(model.low + margin - position, position - model.high + margin),
            "workspace": np.maximum(cell.workspace_min - tool, tool - cell.workspace_max) - 0.8 * WORKSPACE_SLACK,
            "table": cell.table_height + 0.0005 - lowest,
            "self-collision": -apart,
        }
        broken = [name for name, excess in rates.items() if excess.max() > 0]
        broken += [name for name, excess in places.items() if (excess > np.maximum(excess[0], 0) + 1e-9).any()]
        return broken[0] if broken else ""


class Gate:
    """Turns setpoints into joint trajectories, each continuing the one before.

    A proposal that breaks a limit gives way to a shorter one, then to braking, and last to the trajectory already
    sent, which was checked to its end. `refusal` names the limit that last held the arm back.
    """

    def __init__(self, joints: Array, limits: Limits | None = None) -> None:
        self.limits, self.refusal = limits or Limits(), ""
        model, margin = self.limits.model, franka.END_MARGIN / 2
        if not np.all((joints >= model.low + margin) & (joints <= model.high - margin)):
            raise TaskError("The arm starts too near a joint limit. Guide it by hand towards its home pose.")
        fastest = 0.9 * self.limits.pace * np.minimum(franka.SAFE_VELOCITY, 0.95 * model.velocity)
        acceleration = np.minimum(model.acceleration, 10)
        self._effort = Effort(
            fastest, 0.6 * acceleration, 0.75 * acceleration, 0.2 * acceleration, 0.8 * TOOL_SPEED * self.limits.pace
        )
        self._trajectory = Trajectory.hold(joints, -np.inf)
        self._trail: deque[tuple[float, Array]] = deque()

    def command(self, setpoints: Array, measured: Array, now: float, force: float = 0.0) -> Trajectory:
        """A trajectory that chases tool poses (N, 4), one per period, and then brakes."""
        position, tool = self._admit(setpoints, measured, now, force)
        cell, reach, turn = self.limits.cell, _REACH * self.limits.pace, _TURN * self.limits.pace
        inside = np.clip(setpoints[:, :3], cell.workspace_min, cell.workspace_max)
        floor = cell.table_height + _FINGERTIPS
        inside[:, 2] = np.maximum(inside[:, 2], floor + _LANDING * max(tool[2] - floor, 0))
        yaw = np.clip(np.clip(setpoints[:, 3], *franka.YAW_RANGE), tool[3] - turn, tool[3] + turn)
        near = np.column_stack([tool[:3] + limit_norm(inside - tool[:3], reach), yaw])
        return self._pass(franka.inverse(near, position, model=self.limits.model), position, now)

    def command_joints(self, target: Array, measured: Array, now: float, force: float = 0.0) -> Trajectory:
        """A trajectory that heads straight for joints (7,), and then brakes."""
        position, tool = self._admit(target, measured, now, force)
        model, pace = self.limits.model, self.limits.pace
        step = limit_norm(
            np.clip(target, model.low + franka.END_MARGIN, model.high - franka.END_MARGIN) - position, pace
        )
        step /= max(1.0, np.linalg.norm(franka.tool_pose(position + step)[:3] - tool[:3]) / (_REACH * pace))
        return self._pass(np.tile(position + step, (3, 1)), position, now)

    def promptly(self, command: Callable[[float], Trajectory], clock: Callable[[], float]) -> Trajectory:
        """`command` for the present moment; again if this process was held up, since the arm has moved on meanwhile."""
        sent = self._trajectory
        for _ in range(3):
            self._trajectory, now = sent, clock()
            trajectory = command(now)
            if clock() - now < _HELD_UP:
                break
        return trajectory

    def take_over(self, now: float) -> Trajectory:
        """Eases the controller's reference to the measured joints, where this gate begins: a load parts the two."""
        return replace(self._trajectory, time=np.array([0, TAKE_OVER]), start=now)

    def brake(self, now: float) -> Trajectory:
        """The quickest stop."""
        return self._first_safe([np.empty((0, 7))], now)

    def _admit(self, demand: Array, measured: Array, now: float, force: float) -> tuple[Array, Array]:
        """The reference's joints and tool pose, unless the demand or the arm's state is a fault."""
        if not (np.isfinite(demand).all() and np.isfinite(now)):
            raise FaultError("The policy gave a non-finite command. Check the checkpoint and the camera's depth.")
        self.limits.check_force(force)
        position = self._trajectory.at(now)[0]
        tool, measured_tool = franka.tool_pose(np.stack([position, measured]))
        self._trail.append((now, np.append(position, tool[:3])))
        while len(self._trail) > 1 and self._trail[1][0] < now - _MEMORY:
            self._trail.popleft()
        trail, found = np.array([place for _, place in self._trail]), np.append(measured, measured_tool[:3])
        stray = np.abs(found - np.clip(found, trail.min(axis=0), trail.max(axis=0)))
        joint_slack = 0.15 if self.limits.cell.mode == "joint" else 0.5  # an impedance controller lets the elbow drift
        if not (stray[:7].max() < joint_slack and np.linalg.norm(stray[7:]) < _STRAY):
            raise FaultError("The arm is not following its commands: it is blocked, or its controller is inactive.")
        return position, tool

    def _pass(self, targets: Array, position: Array, now: float) -> Trajectory:
        self.refusal = ""
        return self._first_safe([targets, targets[:1], (targets[:1] + position) / 2, targets[:0]], now)

    def _first_safe(self, proposals: list[Array], now: float) -> Trajectory:
        for targets in proposals:
            proposal = chase(targets, self._trajectory, now, self._effort)
            if not (broken := self.limits.violation(proposal)):
                self._trajectory = proposal
                break
            self.refusal = broken
        return self._trajectory


def leash(target: Array, measured: Array) -> Array:
    """A TCP transform (4, 4) for an impedance controller, drawn in to the tool at the `measured` joints."""
    tool, held = franka.forward(measured)[7, :3, 3], target.copy()
    held[:3, 3] = tool + limit_norm(target[:3, 3] - tool, 0.9 * LEASH)  # the tool moves on while the message travels
    return held
