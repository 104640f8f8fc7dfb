"""Joint trajectories that chase targets and then stop. They are proposals: the gate checks each one."""

from dataclasses import dataclass
from itertools import chain, pairwise, repeat

import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.robot import RATE_HZ
from trajskill_core.trajectory import Trajectory

PERIOD = 1 / RATE_HZ
# The time constant with which the reference approaches a target, by how far out the tool is. Setpoints start from a
# late measurement, so a quicker one would feed the ringing of an outstretched arm.
_REACHES, _LAGS = (0.5, 0.7), (0.15, 0.26)

# The servos ring at about 2 Hz after a sudden stop, and slower the further the arm reaches. A hard pulse of braking,
# and a soft one half a swing later, leave them still. At each of the first three points a joint keeps a share of its
# velocity, and some seconds' worth of its acceleration. Fitted to the simulated arm, which has franka_ros2's gains.
_BRAKING_SPANS = PERIOD, 0.1, 0.1, 0.12, 0.04
_KEPT = np.array([[0.164, 0.0048], [0.249, 0.0007], [-0.003, 0.0176]])  # with the tool 0.55 m out
_KEPT_PER_METRE = np.array([[0.575, -0.003], [0.615, -0.077], [0.73, 0.06]])


@dataclass(frozen=True)
class Effort:
    """What a proposal aims to stay below, per joint."""

    velocity: Array
    acceleration: Array
    braking: Array
    step: Array  # of the acceleration, where the trajectory takes over
    tool_speed: float


def _within(vector: Array, bounds: Array) -> Array:
    """Shortened, not clipped, so that the joints stay in step."""
    return vector / max(1.0, (np.abs(vector) / bounds).max())


def chase(targets: Array, previous: Trajectory, now: float, effort: Effort) -> Trajectory:
    """From where `previous` is at `now`, towards joint targets (N, 7), one per period, and then to rest.

    The acceleration is linear between points, so the controller's cubic spline is this very curve. The first point is
    a whole period ahead, which keeps the curve smooth when the message is a little late.
    """
    position, velocity, acceleration = previous.at(now)
    times, positions, velocities = [0.0], [position], [velocity]

    def ramp(to: Array, seconds: float) -> None:
        nonlocal position, velocity, acceleration
        position = position + velocity * seconds + (2 * acceleration + to) * seconds**2 / 6
        velocity, acceleration = velocity + (acceleration + to) * seconds / 2, to
        times.append(times[-1] + seconds)
        positions.append(position)
        velocities.append(velocity)

    # Two commands in quick succession must not add their steps.
    may_step = now - previous.start > 0.01
    frames = franka.forward(position)
    levers = np.cross(frames[:7, :3, 2], frames[7, :3, 3] - frames[:7, :3, 3])
    lag = np.interp(np.hypot(*frames[7, :2, 3]), _REACHES, _LAGS)
    for index, target in enumerate(targets):
        gap = target - position - velocity * PERIOD / 2
        fastest = np.minimum(effort.velocity, np.sqrt(effort.acceleration * np.abs(gap)) + 1e-9)
        wanted = gap / max(lag, (np.abs(gap) / fastest).max())
        wanted /= max(1.0, np.linalg.norm(wanted @ levers) / effort.tool_speed)  # or the gate would brake it in jerks
        mean = _within((wanted - velocity) / PERIOD, effort.acceleration)
        if index == 0 and may_step:
            acceleration = acceleration + _within(mean - acceleration, effort.step)
        ramp(_within(mean + (mean - acceleration) * (0.5 if index else 1), effort.acceleration), PERIOD)
    further = np.clip(np.hypot(*franka.forward(position)[7, :2, 3]), 0.3, 0.75) - 0.55
    leftovers = (_KEPT + further * _KEPT_PER_METRE) @ [velocity, acceleration]
    spans = chain(_BRAKING_SPANS, repeat(_BRAKING_SPANS[-1]))
    for index, (seconds, following) in enumerate(pairwise(spans)):
        excess = velocity + acceleration * seconds / 2 - (leftovers[index] if index < len(leftovers) else 0)
        wanted = -excess / ((seconds + following) / 2)
        ramp(np.clip(wanted, -effort.braking, effort.braking), seconds)
        if index >= len(leftovers) and not (np.abs(wanted) > effort.braking).any():
            ramp(np.zeros(7), following)
            break
    velocities[-1] = np.zeros(7)  # exactly, or the controller rejects the message
    return Trajectory(np.array(times), np.array(positions), np.array(velocities), now)
