"""Kinematics and the safety gate."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from trajskill_core import franka
from trajskill_core.errors import TaskError
from trajskill_policy.safety import Gate, Limits
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.scene import draw_scene

# The FR3's position-dependent speed limit: sqrt(k * gap) - c.
HIGH = np.array([2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196])
LOW = np.array([-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196])
K, C = np.array([12, 5.17, 7, 8, 34, 11, 34]), np.array([0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35])


def test_home_pose_is_frankas():
    tcp = franka.forward(franka.HOME)[7]
    assert tcp[:3, 3] == pytest.approx([0.306891, 0, 0.486882], abs=1e-6)
    assert tcp[:3, :3] == pytest.approx(np.diag([1, -1, -1]), abs=1e-9)


def test_the_simulated_arm_has_the_same_kinematics():
    joints = np.random.default_rng(0).uniform(franka.POSITION_MIN, franka.POSITION_MAX)
    with Kitchen(draw_scene(0), joints) as kitchen:
        site, tcp = kitchen.data.site("tcp"), franka.forward(joints)[7]
        assert site.xpos == pytest.approx(tcp[:3, 3], abs=1e-4)
        assert site.xmat == pytest.approx(tcp[:3, :3].ravel(), abs=1e-4)


@given(st.floats(0.36, 0.68), st.floats(-0.34, 0.34), st.floats(0.015, 0.25), st.floats(*franka.YAW_RANGE))
def test_every_grasp_on_the_counter_is_reachable(x, y, z, yaw):
    joints = franka.inverse(np.array([[x, y, z, yaw]]), franka.HOME, iterations=30)[0]
    assert franka.tool_pose(joints) == pytest.approx([x, y, z, yaw], abs=2e-3)


@given(st.lists(st.tuples(arrays(float, 4, elements=st.floats(-1e6, 1e6)), st.integers(1, 25)), min_size=1, max_size=3))
def test_no_setpoint_gets_a_command_past_the_limits(demands):
    gate, joints, speed, now = Gate(franka.HOME), franka.HOME, np.zeros(7), 0.0
    for setpoint, repeats in demands:
        for _ in range(repeats):
            trajectory = gate.command(np.tile(setpoint, (4, 1)), joints, now)
            position, velocity = trajectory.sample(np.arange(0, trajectory.time[-1], 0.01))
            assert np.concatenate([position[0], velocity[0]]) == pytest.approx(np.concatenate([joints, speed]))
            assert ((position > franka.POSITION_MIN) & (position < franka.POSITION_MAX)).all()
            gap = np.where(velocity > 0, HIGH - position, position - LOW)
            assert (np.abs(velocity) <= np.minimum(franka.SAFE_VELOCITY, np.sqrt(K * gap) - C)).all()
            assert np.abs(np.diff(velocity, axis=0)).max() / 0.01 < franka.ACCELERATION_MAX
            assert not trajectory.velocity[-1].any()
            assert franka.tool_pose(position)[:, 2].min() > Limits().workspace_min[2] - 0.005
            joints, speed, now = position[7], velocity[7], now + 0.07


@pytest.mark.parametrize(
    ("setpoint", "measured", "cause"),
    [(np.nan, franka.HOME, "non-finite"), (0.4, franka.HOME + 0.5, "not following"), (0.4, np.nan, "not following")],
)
def test_the_gate_stops_at_nan_and_at_a_blocked_arm(setpoint, measured, cause):
    with pytest.raises(TaskError, match=cause):
        Gate(franka.HOME).command(np.full((4, 4), setpoint), measured, 0.0)
