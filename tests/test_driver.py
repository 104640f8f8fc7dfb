"""The simulator's driver has franka_ros2's rules and quirks."""

import time

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from controller_manager_msgs.srv import SetHardwareComponentState, SwitchController
from franka_msgs.action import ErrorRecovery, Grasp, Move
from franka_msgs.msg import FrankaRobotState
from lifecycle_msgs.msg import State
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from trajskill_interfaces.srv import InjectFault

from trajskill_bringup import graph
from trajskill_bringup.calibrating import handeye, live
from trajskill_bringup.calibrating.simulated import guided_poses
from trajskill_bringup.client import spinning_node
from trajskill_bringup.starter import private_domain, running
from trajskill_core import franka, names
from trajskill_core.board import Board
from trajskill_core.cell import Cell
from trajskill_core.errors import UnavailableError
from trajskill_core.ros.client import Request, call_service
from trajskill_core.ros.topics import Recent, wait_for
from trajskill_core.trajectory import Trajectory
from trajskill_sim.driver import controller
from trajskill_sim.scene import draw_scene

JOINTS, SEED = franka.JOINT_NAMES, 900_310


def message(*points, names=JOINTS, stamp=0):
    """Each point is (seconds, positions, velocities)."""
    found = JointTrajectory(joint_names=names)
    found.header.stamp.sec = stamp
    for at, position, velocity in points:
        due = Duration(seconds=at).to_msg()
        found.points.append(JointTrajectoryPoint(positions=[*position], velocities=[*velocity], time_from_start=due))
    return found


ZERO, ONE = np.zeros(7), np.ones(7)


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (message(), "no points"),
        (message((1, ONE, ZERO), names=JOINTS[:6]), "joint names"),
        (message((1, ONE[:6], ZERO)), "wrong length"),
        (message((1, ONE, ZERO), (1, ONE, ZERO)), "strictly increase"),
        (message((1, ONE, ONE * 1e-6)), "last velocity"),
        (message((1, ONE, ZERO), stamp=8), "in the past"),
    ],
)
def test_the_controller_rejects(sent, reason):
    assert reason in controller.rejection(sent, JOINTS, now=10)


def test_the_controller_checks_neither_nan_nor_limits_nor_the_order_of_names():
    for sent in (
        message((1, ONE * np.nan, ZERO)),
        message((0.01, ONE * 99, [])),
        message((1, ONE, []), names=JOINTS[::-1]),
    ):
        assert not controller.rejection(sent, JOINTS, now=10)


def test_a_trajectory_replaces_the_last_whole():
    old = Trajectory(np.array([0, 2]), np.array([ZERO, 2 * ONE]), np.array([ONE, ONE]))

    def replaced(sent, delay=0):
        return controller.replace(old, sent, JOINTS, now=1, delay=delay)

    assert np.array(replaced(message((1, ZERO, ZERO))).at(1)[:2]) == pytest.approx(np.ones((2, 7)))  # it leads in
    assert replaced(message((0, 5 * ONE, ZERO))).at(1)[0] == pytest.approx(5 * ONE)  # a first point at 0 is a step
    assert replaced(message((2, 3 * ONE, []))).at(1.5)[0] == pytest.approx(1.5 * ONE)  # positions alone are linear
    assert replaced(message((1, ZERO, ZERO)), delay=3).end == 5  # a future stamp queues nothing
    assert replaced(message((1, ZERO, []), (3, 4 * ONE, [])), delay=-2).at(1)[0] == pytest.approx(
        2 * ONE
    )  # a past one jumps
    assert replaced(message((1, np.arange(7.0), ZERO), names=JOINTS[::-1])).at(9)[0] == pytest.approx(
        np.arange(7)[::-1]
    )


@pytest.fixture(scope="class")
def node(tmp_path_factory):
    settings, logs = {"seed": SEED, "board": True}, tmp_path_factory.mktemp("driver")
    with private_domain(), running([graph.SIMULATOR], settings, logs), spinning_node() as spinning:
        Recent(spinning, JointState, names.ARM_STATE).next(120)
        yield spinning


def send(node, action, name, **goal):
    client = ActionClient(node, action, name)
    wait_for(client.server_is_ready, 10, name)
    request = Request(node, client, action.Goal(**goal))
    wait_for(lambda: request.handle, 10, name)
    return request


def ending(request):
    return wait_for(lambda: request.response, 30, "the goal never ended")


class TestDriver:
    def test_state_is_best_effort(self, node):
        (publisher,) = node.get_publishers_info_by_topic("/franka_robot_state_broadcaster/current_pose")
        assert publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT

    def test_a_grasp_outside_epsilon_aborts_with_no_error_and_a_later_goal_waits_for_it(self, node):
        grasp = send(node, Grasp, "franka_gripper/grasp", width=0.0, speed=0.1)
        opening = send(node, Move, "franka_gripper/move", width=0.08, speed=0.1)
        assert ending(opening).result.success
        assert grasp.response.result.success  # it was not pre-empted
        narrow = Grasp.Goal().epsilon
        narrow.outer = narrow.inner = 1e-9
        failed = ending(send(node, Grasp, "franka_gripper/grasp", width=0.07, speed=0.1, epsilon=narrow))
        assert (failed.status, failed.result.success, failed.result.error) == (GoalStatus.STATUS_ABORTED, False, "")

    def test_a_second_trajectory_goal_aborts_the_first_and_a_malformed_one_is_rejected(self, node):
        name, away = "fr3_arm_controller/follow_joint_trajectory", franka.HOME + 0.05
        first = send(node, FollowJointTrajectory, name, trajectory=message((60, away, ZERO)))
        second = send(node, FollowJointTrajectory, name, trajectory=message((0.3, away, ZERO)))
        assert (ending(first).status, ending(first).result.error_code) == (GoalStatus.STATUS_ABORTED, -1)
        assert ending(second).status == GoalStatus.STATUS_SUCCEEDED
        assert not send(node, FollowJointTrajectory, name, trajectory=message()).handle.accepted

    def test_a_reflex_is_silence_until_all_three_steps_are_taken_in_order(self, node):
        state = Recent(node, FrankaRobotState, "franka_robot_state_broadcaster/robot_state")
        hardware = node.create_client(SetHardwareComponentState, names.SET_HARDWARE_STATE)
        switch = node.create_client(SwitchController, names.SWITCH_CONTROLLER)

        def activate_hardware():
            return call_service(hardware, "", name="FrankaHardwareInterface", target_state=State(id=3)).ok

        def activate(*controllers):
            return call_service(switch, "", activate_controllers=controllers, strictness=2).ok

        state.next(10)
        call_service(node.create_client(InjectFault, "sim/fault"), "", fault="reflex")
        assert not activate_hardware()
        assert ending(send(node, ErrorRecovery, names.ERROR_RECOVERY)).status == GoalStatus.STATUS_SUCCEEDED
        assert not activate("fr3_arm_controller")
        assert activate_hardware()
        assert activate("fr3_arm_controller")
        assert all(seen.robot_mode != seen.ROBOT_MODE_REFLEX for seen in state.messages)
        with pytest.raises(UnavailableError):
            state.next(0.3)
        assert activate("joint_state_broadcaster", "franka_robot_state_broadcaster")
        assert state.next(10).last_motion_errors.cartesian_reflex

    def test_calibration_from_the_topics_while_the_arm_is_guided(self, node):
        command = node.create_publisher(JointTrajectory, "fr3_arm_controller/joint_trajectory", 1)
        poses, sent = guided_poses(np.random.default_rng(0)), [0.0]

        def guide():
            if time.monotonic() > sent[0] + 2.6:
                sent[0] = time.monotonic()
                command.publish(message((1.2, next(poses), ZERO)))

        timer = node.create_timer(0.1, guide)
        views, lens = live.collect_views(node, Cell(), Board(), handeye.LEAST_VIEWS)
        timer.cancel()
        millimetres, degrees = handeye.difference(
            handeye.solve(views, lens).camera, draw_scene(SEED).camera.base_from_camera
        )
        assert millimetres < 5
        assert degrees < 0.5
