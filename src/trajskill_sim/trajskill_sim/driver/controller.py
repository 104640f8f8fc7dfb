"""joint_trajectory_controller's rules, with `interpolate_from_desired_state`, and a Cartesian impedance controller."""

import numpy as np
from trajectory_msgs.msg import JointTrajectory

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.ros.messages import seconds
from trajskill_core.trajectory import Trajectory

_AT_REST = 1.19e-7
_IMPEDANCE_SETTLING = 0.12
_STEP = 1e-6


def rejection(message: JointTrajectory, joints: list[str], now: float) -> str:
    """Why the controller would refuse a message at the stamp `now`. It does not look at NaN, limits or distance."""
    points, start = message.points, seconds(message.header.stamp)
    times = [seconds(point.time_from_start) for point in points]
    if not points:
        return "it has no points"
    if sorted(message.joint_names) != sorted(joints):
        return "its joint names are not the controller's"
    if any(len(p.positions) != 7 or {len(p.velocities), len(p.accelerations)} - {0, 7} for p in points):
        return "an array has the wrong length"
    if (np.diff(times) <= 0).any():
        return "its times do not strictly increase"
    if (np.abs(points[-1].velocities) > _AT_REST).any():
        return "its last velocity is not zero"
    return "it ends in the past" if start and start + times[-1] < now else ""


def replace(reference: Trajectory, message: JointTrajectory, joints: list[str], now: float, delay: float) -> Trajectory:
    """The reference from `now` on, for a message that starts `delay` later. Nothing of the old one is kept.

    Accelerations are ignored, so the spline is at most cubic.
    """
    order, points = [message.joint_names.index(name) for name in joints], message.points
    time = delay + np.array([seconds(point.time_from_start) for point in points])
    position = np.array([point.positions for point in points])[:, order]
    velocity = np.array([point.velocities or [0.0] * 7 for point in points])[:, order]
    if time[0] > 0:  # otherwise the reference jumps
        here, moving, _ = reference.at(now)
        time, position, velocity = np.append(0, time), np.vstack([here, position]), np.vstack([moving, velocity])
    if len(time) == 1:
        return Trajectory.hold(position[0], now)
    if not all(len(point.velocities) for point in points):  # straight lines, with a step of velocity at each point
        slope = np.diff(position, axis=0) / np.diff(time)[:, None]
        time = np.column_stack([time[:-1], time[1:] - _STEP]).ravel()
        position = np.stack([position[:-1], position[1:] - slope * _STEP], axis=1).reshape(-1, 7)
        velocity = slope.repeat(2, axis=0)
    return Trajectory(time - time[0], position, velocity, now + time[0])


def pull(reference: Trajectory, tcp: Array, posture: Array, now: float) -> Trajectory:
    """The reference of a critically damped spring towards a TCP transform (4, 4), where it stays."""
    here, moving, _ = reference.at(now)
    goal = franka.reach(tcp[None, :3, 3], tcp[None, :3, :3], posture, iterations=2)[0]
    return Trajectory(np.array([0, _IMPEDANCE_SETTLING]), np.array([here, goal]), np.array([moving, np.zeros(7)]), now)
