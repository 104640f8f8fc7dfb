"""Kinematics and the safety gate."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from trajskill_core import collision, franka
from trajskill_core.cell import Cell
from trajskill_core.errors import FaultError
from trajskill_core.robot import CLOSE, DONE, TOOL
from trajskill_policy.execution import execute
from trajskill_policy.safety import TOOL_SPEED, WORKSPACE_SLACK, Gate, Limits, leash
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.robot import SimulatedRobot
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


ANY = st.floats() | st.floats(-1, 1) | st.floats(-4, 4)
VELOCITY = {"fr3": [2.62] * 4 + [5.26, 4.18, 5.26], "fer": [2.175] * 4 + [2.61] * 3}
ACCELERATION = {"fr3": np.full(7, 10), "fer": np.array([15, 7.5, 10, 12.5, 15, 20, 20])}


class Watched:
    """A gate before an ideal controller, whose reference is differenced at 1 kHz as the arm does it."""

    def __init__(self, cell, pace):
        self.cell, self.pace, self.gate = cell, pace, Gate(franka.HOME, Limits(cell, pace))
        self.now, self.position = 0.0, np.tile(franka.HOME, (4, 1))

    def run(self, trajectory, cycles):
        assert not trajectory.velocity[-1].any()
        times = self.now + np.arange(1, cycles + 1) / 1000
        self.now, position = times[-1], np.vstack([self.position[-3:], trajectory.sample(times - trajectory.start)[0]])
        self.position, cell = position, self.cell
        velocity, acceleration, jerk = (np.diff(position, order, axis=0) * 1000**order for order in (1, 2, 3))
        model, tool = franka.MODELS[cell.robot_type], franka.tool_pose(position)[:, :3]
        assert ((position > model.low) & (position < model.high)).all()
        gap = np.where(velocity > 0, HIGH - position[1:], position[1:] - LOW)
        assert (np.abs(velocity) <= VELOCITY[cell.robot_type]).all()
        assert cell.robot_type == "fer" or (np.abs(velocity) <= np.sqrt(K * gap) - C).all()
        assert (np.abs(acceleration) < ACCELERATION[cell.robot_type]).all()
        assert (np.abs(jerk) < 500 * ACCELERATION[cell.robot_type]).all()
        assert np.linalg.norm(np.diff(tool, axis=0), axis=1).max() * 1000 < TOOL_SPEED * self.pace
        assert (np.abs(tool - np.clip(tool, cell.workspace_min, cell.workspace_max)) < WORKSPACE_SLACK).all()
        lowest, apart = collision.clearances(franka.forward(position[::5]))
        assert lowest.min() > cell.table_height
        assert apart.min() > -0.002


@given(
    st.sampled_from(["fr3", "fer"]),
    st.sampled_from([1.0, 0.25]),
    st.sampled_from([{}, {"table_height": 0.2}, {"workspace_min": (-1, -1, -1), "workspace_max": (1, 1, 1.5)}]),
    st.lists(
        st.tuples(arrays(float, 7, elements=ANY, fill=st.nothing()), st.sampled_from("ttjjb"), st.integers(1, 30)),
        min_size=1,
        max_size=4,
    ),
    st.randoms(),
)
def test_no_input_gets_a_command_past_the_limits(robot_type, pace, bounds, demands, random):
    arm = Watched(Cell(robot_type=robot_type, **bounds), pace)
    trajectory = arm.gate.brake(0.0)
    for values, kind, repeats in demands:
        for _ in range(repeats):
            try:
                if kind == "t":
                    trajectory = arm.gate.command(np.tile(values[:4], (4, 1)), arm.position[-1], arm.now)
                elif kind == "j":
                    trajectory = arm.gate.command_joints(values, arm.position[-1], arm.now)
                else:
                    trajectory = arm.gate.brake(arm.now)
            except FaultError:
                assert not np.isfinite(values).all()
            arm.run(trajectory, random.choice([1, 30, 67, 100, 100, 250]))
    arm.run(trajectory, 1200)  # nothing more comes
    assert (arm.position[-1] == arm.position[-2]).all()


@pytest.mark.parametrize(
    ("target", "limit"), [([0, 1.6, 0, -1.2, 0, 1.6, 0], "table"), ([0, -0.5, 0, -3, 0, 0.8, 0], "self-collision")]
)
def test_the_gate_keeps_the_arm_off_the_table_and_off_itself(target, limit):
    arm = Watched(Cell(workspace_min=(-1, -1, -1), workspace_max=(1, 1, 1.5)), 1.0)
    for _ in range(50):
        arm.run(arm.gate.command_joints(np.array(target), arm.position[-1], arm.now), 100)
    assert arm.gate.refusal == limit


@given(arrays(float, 3, elements=st.floats(-1e9, 1e9)))
def test_a_cartesian_target_stays_within_2_cm_of_the_tool(position):
    target = np.eye(4)
    target[:3, 3] = position
    assert np.linalg.norm(leash(target, franka.HOME)[:3, 3] - franka.tool_pose(franka.HOME)[:3]) < 0.02


def test_the_spheres_enclose_the_arm_and_catch_its_meshes_touching():
    rng, touching = np.random.default_rng(0), 0
    with Kitchen(draw_scene(0), size=(8, 8)) as kitchen:
        model, data = kitchen.model, kitchen.data
        meshes = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_MESH)
        links = sorted(meshes, key=lambda geom: model.geom_dataid[geom])
        centres = collision.centres(franka.forward(kitchen.joints[None]))[0].T
        for geom in links:
            start, count = model.mesh_vertadr[model.geom_dataid[geom]], model.mesh_vertnum[model.geom_dataid[geom]]
            points = (
                model.mesh_vert[start : start + count] @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
            )
            assert (cdist(points, centres) - collision.RADII).min(axis=1).max() < 0.001
        for joints in rng.uniform(franka.POSITION_MIN + 0.06, franka.POSITION_MAX - 0.06, (1500, 7)):
            data.qpos[:7] = joints
            mujoco.mj_kinematics(model, data)
            pairs = ((links[a], links[b]) for a in range(9) for b in range(a + 3, 9))
            if any(mujoco.mj_geomDistance(model, data, a, b, 0.001, None) < 0 for a, b in pairs):
                touching += 1
                assert collision.clearances(franka.forward(joints[None]))[1].min() < 0
    assert touching > 5


@pytest.mark.parametrize(
    ("setpoint", "measured", "force", "cause"),
    [
        (np.nan, franka.HOME, 0, "non-finite"),
        (0.4, franka.HOME + 0.2, 0, "not following"),
        (0.4, franka.HOME * np.nan, 0, "not following"),
        (0.4, franka.HOME, 26, "force of 26 N"),
        (0.4, franka.HOME, np.nan, "force"),
    ],
)
def test_the_gate_stops_at_nan_and_at_a_blocked_arm(setpoint, measured, force, cause):
    with pytest.raises(FaultError, match=cause):
        Gate(franka.HOME).command(np.full((4, 4), setpoint), measured, 0.0, force)


def test_a_command_that_was_held_up_is_planned_again_from_what_was_really_sent():
    gate, setpoints = Gate(franka.HOME), np.tile([0.4, 0, 0.45, 0], (4, 1))
    sent, clock = gate.command(setpoints, franka.HOME, 0.0), iter([0.1, 0.45, 0.45, 0.455])
    late = gate.promptly(lambda now: gate.command(-setpoints, franka.HOME, now), clock.__next__)
    assert late.start == 0.45
    assert late.position[0] == pytest.approx(sent.at(0.45)[0])


def test_an_arm_that_does_not_move_is_noticed_without_a_force_reading():
    gate, setpoints = Gate(franka.HOME), np.tile([0.4, 0, 0.45, 0], (4, 1))
    with pytest.raises(FaultError, match="not following"):
        for step in range(10):
            gate.command(setpoints, franka.HOME, step / 10)


@pytest.mark.parametrize(("column", "value"), [(CLOSE, np.nan), (DONE, np.nan), (CLOSE, -3), (0, 40)])
def test_a_spoilt_chunk_neither_opens_the_gripper_nor_counts_as_done(column, value):
    def agent(seen):
        chunk = np.tile([*seen.state[TOOL], 1.0, 0.0], (4, 1))
        chunk[0, column] = value if seen.closed else chunk[0, column]
        return chunk

    with Kitchen(draw_scene(0), size=(8, 8)) as kitchen:
        with pytest.raises(FaultError, match=r"non-finite|wild"):
            execute(SimulatedRobot(kitchen, 0.1, lambda _: None), agent)
        kitchen.advance(1)
        assert kitchen.width < 0.01
