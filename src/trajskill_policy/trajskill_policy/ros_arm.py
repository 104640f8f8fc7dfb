"""The arm behind franka_ros2's topics: its state, the watch on that state, and both kinds of command."""

import time
from collections import deque
from typing import Any

import numpy as np
from franka_msgs.msg import FrankaRobotState
from geometry_msgs.msg import PoseStamped, WrenchStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from trajskill_core import franka, names
from trajskill_core.arrays import Array
from trajskill_core.cell import Cell
from trajskill_core.errors import FaultError, UnavailableError
from trajskill_core.ros.messages import joints_of, pose_message, seconds
from trajskill_core.ros.topics import POLL, Recent, wait_for
from trajskill_core.trajectory import Trajectory
from trajskill_policy.safety import Limits, leash

_JUMP = 0.25  # seconds that a clock may gain between two looks
_TARGET_PERIOD = 0.02
_LEAST_LEAD = 0.05
_OVERDUE = 0.1
_STALL, _CATCHING_UP = 0.045, 0.025
_MODES = {
    FrankaRobotState.ROBOT_MODE_IDLE: "No motion controller is active. Run `trajskill recover`, which activates ours.",
    FrankaRobotState.ROBOT_MODE_GUIDING: "The arm is being guided by hand. Let go, then run `trajskill recover`.",
    FrankaRobotState.ROBOT_MODE_REFLEX: "The arm has stopped on a reflex. Clear its way, then run `trajskill recover`.",
    FrankaRobotState.ROBOT_MODE_USER_STOPPED: "The stop button is down. Release it, then run `trajskill recover`.",
}


def check_mode(mode: int) -> None:
    if mode != FrankaRobotState.ROBOT_MODE_MOVE:
        raise UnavailableError(_MODES.get(mode, "The arm cannot move. Unlock it and activate FCI in Desk."))


class RosArm:
    def __init__(self, node: Node, cell: Cell) -> None:
        self._node, self._cell, self._limits = node, cell, Limits(cell)
        self.state = Recent(node, JointState, cell.arm_state_topic, keep=300)
        self.wrench = self.robot_state = None
        if cell.has_broadcaster:
            self.wrench = Recent(node, WrenchStamped, f"{cell.broadcaster}/external_wrench_in_base_frame", keep=1)
            self.robot_state = Recent(node, FrankaRobotState, f"{cell.broadcaster}/robot_state", keep=1)
        if cell.mode == "joint":
            self.command = node.create_publisher(JointTrajectory, f"{cell.arm_controller}/joint_trajectory", 1)
        else:
            self.command = node.create_publisher(PoseStamped, names.TARGET_POSE, 1)
            self._posture = node.create_publisher(JointState, names.TARGET_JOINTS, 1)
        self._simulated_time = node.get_parameter("use_sim_time").value
        self._clock = self._read_at = self._elapsed = 0.0
        self._history: deque[tuple[float, Any]] = deque(maxlen=600)
        self._trajectory: Trajectory | None = None
        self._heard = self._watched = self._excused = self._targeted = self.force = 0.0

    def is_simulator(self) -> bool:
        """Whether the simulator node is the only one at the other end."""
        publishers = self._node.get_publishers_info_by_topic(self.state.topic)
        listeners = self._node.get_subscriptions_info_by_topic(self.command.topic_name)
        return {end.node_name for end in (*publishers, *listeners)} == {names.SIMULATOR}

    def now(self) -> float:
        """Seconds on a clock that never jumps, and that a simulator sets the pace of."""
        wall = time.monotonic()
        if not self._simulated_time:
            return wall
        clock = self._node.get_clock().now().nanoseconds * 1e-9
        step, waited = clock - self._clock, wall - self._read_at
        self._elapsed += step if 0 <= step < waited + _JUMP else waited
        self._clock, self._read_at = clock, wall
        return self._elapsed

    @property
    def silence(self) -> str:
        return (
            f"The arm's state has stopped on {self.state.topic}: a reflex, or its driver or simulator node is down. "
            "Read the driver's log, clear the arm's way, then run `trajskill recover`."
        )

    def listen(self, within: float = 2.0) -> None:
        """Wait for the arm's state, and forget the state so far."""
        since = self.state.received
        wait_for(lambda: self.state.received > since, within, self.silence)
        self._history.clear()
        self._note(time.monotonic(), self.state.messages[-1])
        self._trajectory = None
        self.joints()  # refuses other names

    def check_ready(self, within: float = 2.0) -> None:
        """Raises unless the arm would act on a command."""
        if self.robot_state and self.wrench:
            try:
                mode, _ = self.robot_state.next(within).robot_mode, self.wrench.next(within)
            except UnavailableError as error:
                raise UnavailableError(f"{error} If the driver has no such broadcaster, set it to none.") from error
            check_mode(mode)
        unheard = f"No controller listens on {self.command.topic_name}. Start it, or set `controller`."
        wait_for(self.command.get_subscription_count, within, unheard)

    @property
    def overdue(self) -> bool:
        """Not yet a fault under a lax `state_timeout`, but too old to act on."""
        return time.monotonic() - self._heard > _OVERDUE

    @property
    def stamp(self) -> float:
        return self._history[-1][0]

    def joints(self, at: float = np.inf) -> Array:
        """As measured nearest to a stamp; the latest by default."""
        at = min(at, self.stamp)
        message = min(self._history, key=lambda entry: abs(entry[0] - at))[1]
        return joints_of(message, self._cell.joints)

    def _note(self, arrival: float, message: Any) -> None:
        self._history.append((seconds(message.header.stamp), message))
        self._heard = arrival

    def watch(self) -> None:
        """Call every few milliseconds while the arm may move. Raises at a fault."""
        now = time.monotonic()
        self._stream()
        for arrival, message in self.state.take():
            step = seconds(message.header.stamp) - self.stamp
            if step < 0 or step > arrival - self._heard + max(_JUMP, self._cell.state_timeout):
                self._note(arrival, message)
                raise FaultError(f"The driver's clock jumped by {step:+.1f} s. Have chrony slew it, never step it.")
            if step:
                self._note(arrival, message)
        # If this whole machine stood still, what was sent meanwhile has yet to be received.
        if now - self._watched > _STALL and self._heard > self._excused:
            self._excused = now + _CATCHING_UP
        self._watched = now
        if now > self._excused and now - self._heard > self._cell.state_timeout:
            raise FaultError(self.silence)
        if self.wrench:
            if now > self._excused and now - self.wrench.received > 2 * self._cell.state_timeout:
                raise FaultError(f"The arm's force has stopped on {self.wrench.topic}. Run `trajskill recover`.")
            force = self.wrench.messages[-1].wrench.force
            self.force = float(np.hypot(np.hypot(force.x, force.y), force.z))
            self._limits.check_force(self.force)

    def follow(self, trajectory: Trajectory) -> None:
        """Unstamped, so the controller starts it on arrival; it supplies the first point from its own reference."""
        if trajectory is self._trajectory or trajectory.start == -np.inf:
            return
        self._trajectory = trajectory
        if self._cell.mode == "cartesian":
            return
        rows = zip(trajectory.position[1:].tolist(), trajectory.velocity[1:].tolist(), strict=True)
        points = [JointTrajectoryPoint(positions=position, velocities=velocity) for position, velocity in rows]
        message, times = JointTrajectory(joint_names=self._cell.joints), trajectory.time[1:].tolist()
        # Planning has used some of its time. Any delay from here on shows as acceleration, so little is left to do.
        used = min(self.now() - trajectory.start, times[-1] - _LEAST_LEAD)
        for point, at in zip(points, times, strict=True):
            if at - used > _LEAST_LEAD - 1e-6:
                point.time_from_start.sec, point.time_from_start.nanosec = divmod(round((at - used) * 1e9), 10**9)
                message.points.append(point)
        self.command.publish(message)

    def _stream(self) -> None:
        """An impedance controller takes one target at a time, and stays at the last."""
        if self._cell.mode == "cartesian" and self._trajectory and time.monotonic() - self._targeted > _TARGET_PERIOD:
            self._targeted, posture, measured = time.monotonic(), self._trajectory.at(self.now())[0], self.joints()
            header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._cell.base)
            if np.isfinite(measured).all():
                self._posture.publish(JointState(header=header, name=self._cell.joints, position=posture.tolist()))
                self.command.publish(pose_message(leash(franka.forward(posture)[7], measured), header))

    def finish(self) -> None:
        """Wait while the last trajectory runs out."""
        deadline = time.monotonic() + (self._trajectory.end - self.now() if self._trajectory else 0)
        while time.monotonic() < deadline:
            for arrival in self.state.take():
                self._note(*arrival)
            self._stream()
            time.sleep(POLL)
