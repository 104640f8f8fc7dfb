"""The real nodes, in separate processes, over real DDS."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from nav_msgs.msg import Path as PathMessage
from rcl_interfaces.srv import DescribeParameters
from rclpy.node import Node
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import Image, JointState

from trajskill_bringup import graph
from trajskill_bringup.cli import main
from trajskill_bringup.client import Client
from trajskill_bringup.doctor import Doctor
from trajskill_bringup.drills import faults
from trajskill_bringup.drills.rig import rig
from trajskill_core import names
from trajskill_core.cell import NODE_SETTINGS, Cell
from trajskill_core.checkpoint import SHIPPED, identify
from trajskill_core.episodes import Dataset
from trajskill_core.errors import CancelledError, InputError, TaskError, UnavailableError
from trajskill_core.ros.client import call_service
from trajskill_core.ros.topics import LATCHED, Recent, wait_for
from trajskill_core.tracks import Tracks
from trajskill_eval.report import Result
from trajskill_perception.demos import open_demo

SEED = 900_300
EARLY = 900_097  # a seed that strikes soon after the start


def test_a_simulation_leaves_the_users_domain_and_peers():
    env = graph.isolated(
        {"ROS_DOMAIN_ID": "3", "ROS_STATIC_PEERS": "cell", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, 80
    )
    assert (env["ROS_DOMAIN_ID"], env["ROS_AUTOMATIC_DISCOVERY_RANGE"]) == ("80", "LOCALHOST")
    assert "ROS_STATIC_PEERS" not in env


@pytest.fixture(scope="class")
def cell(tmp_path_factory):
    with rig(graph.SIMULATED | {"client_timeout": 2.0}, tmp_path_factory.mktemp("graph")) as staged:
        staged.stage(SEED)
        yield staged


def start_moving(cell):
    cell.operator.reset(SEED)
    call = cell.operator.coordinator.start(demo=str(cell.demo), folder=str(cell.folder / "again"))
    cell.is_moving()
    wait_for(cell.is_moving, 60, "the arm never moved")
    return call


class TestGraph:
    """These share one graph, and the last ones kill its nodes."""

    def test_the_main_job_succeeds_from_a_recorded_bag(self, cell):
        result = Result.load(cell.demo.parent)
        assert result.success, result.reason
        assert list(result.seconds) == ["record", "extract", "generate", "execute"]
        assert (cell.demo.parent / "report.html").read_text().count("<video") == 3
        assert list(cell.demo.glob("*.mcap"))
        with AnyReader([cell.demo]) as reader:
            assert all(
                reader.topics[f"/{topic}"].msgcount > 40 for topic in (names.COLOUR, names.DEPTH, names.CAMERA_INFO)
            )

    def test_the_recorders_tracks_are_executed_unless_the_goal_asks_for_others(self, cell):
        recorded, used = Tracks.load(cell.demo / "tracks.npz"), Tracks.load(cell.demo.parent / "tracks.npz")
        assert np.array_equal(recorded.xy, used.xy)  # the goal's seed would have drawn other keypoints
        assert np.median(used.depth[0]) == pytest.approx(1.1, abs=0.4)
        later = cell.operator.stages["extract"].start(demo=str(cell.demo), start=0.2).wait()
        assert later.tracks.time[0] >= 0.2

    def test_a_scene_that_was_not_reset_is_refused(self, cell):
        moved = cell.audit().last_gripped
        with pytest.raises(TaskError, match="scene was not reset"):
            cell.operator.execute(cell.demo, folder=cell.folder / "unreset")
        assert cell.audit().last_gripped == moved

    def test_a_recording_is_never_overwritten(self, cell):
        with pytest.raises(InputError, match="never overwritten"):
            cell.operator.recorder.record_camera(cell.demo, 1.0)

    def test_a_recording_of_set_length(self, cell):
        recorded = cell.operator.recorder.record_camera(cell.folder / "timed", 1.0)
        assert 1.0 <= recorded.seconds < 1.5
        assert len(list(open_demo(cell.folder / "timed").frames())) == recorded.frames

    def test_bad_goals_get_an_error_code_and_a_cause(self, cell):
        with pytest.raises(InputError, match="does not exist"):
            cell.operator.imitate(cell.folder / "nothing", "", 0, cell.folder / "bad")
        with pytest.raises(InputError, match="videos of shape"):
            cell.operator.stages["execute"].start().wait()

    def test_a_dry_run_shows_the_plan_and_moves_nothing(self, cell):
        cell.operator.reset(SEED)
        assert cell.operator.preview(cell.demo, folder=cell.folder / "dry").headline == "Dry run: nothing moved"
        assert (cell.folder / "dry/plan.png").exists()
        assert cell.audit().last_moved == 0
        path = Recent(cell.node, PathMessage, names.PREVIEW_PATH, qos=LATCHED).newer(0, 10)
        assert np.ptp([[pose.pose.position.x, pose.pose.position.y] for pose in path.poses], axis=0).max() > 0.05
        assert Recent(cell.node, Image, names.PREVIEW_TRACKS, qos=LATCHED).newer(0, 10).encoding == "rgb8"
        assert Recent(cell.node, Image, names.PREVIEW_VIDEO).next(10).encoding == "rgb8"

    def test_a_saved_skill_is_replayed_in_a_new_layout_and_collects_episodes(self, cell, monkeypatch):
        monkeypatch.setenv("TRAJSKILL_SKILLS", str(cell.folder / "skills"))
        assert main(["skill", "save", "tidy", str(cell.demo)]) == 0
        cell.operator.reset(SEED, new_layout=True)
        result = cell.operator.replay("tidy", folder=cell.folder / "skill")
        assert (result.success, result.steps[0]["success"], result.checkpoint) == (True, True, identify(SHIPPED))
        assert cell.operator.judge().success
        cell.operator.reset(SEED)
        options = {"executor": "geometric", "dataset": cell.folder / "kept", "folder": cell.folder / "skill"}
        assert cell.operator.replay("tidy", **options).episodes_kept == len(Dataset(cell.folder / "kept")) == 1

    def test_a_second_goal_is_rejected_and_deactivating_brakes_the_arm(self, cell):
        change, call = cell.node.create_client(ChangeState, "policy/change_state"), start_moving(cell)
        with pytest.raises(InputError, match="busy"):
            cell.operator.coordinator.start(demo=str(cell.demo))
        with pytest.raises(InputError, match="busy"):
            cell.operator.home()
        assert call_service(change, "policy", transition=Transition(id=Transition.TRANSITION_DEACTIVATE)).success
        with pytest.raises(CancelledError, match="deactivated"):
            call.wait()
        with pytest.raises(UnavailableError, match="not active"):
            cell.operator.home()
        assert call_service(change, "policy", transition=Transition(id=Transition.TRANSITION_ACTIVATE)).success
        assert cell.audit_at_rest().last_moved < time.monotonic() - 0.2

    def test_the_policy_reports_how_soon_it_answers_a_picture(self, cell):
        cell.reports("policy")
        figures = wait_for(lambda: cell.reports("policy"), 10, "it does not report")[-1][1]
        assert int(figures["commands timed"]) > 30
        assert float(figures["picture to command p99 s"]) > 0

    def test_every_setting_is_a_described_parameter(self, cell):
        describe = cell.node.create_client(DescribeParameters, "policy/describe_parameters")
        described = call_service(describe, "policy", names=NODE_SETTINGS).descriptors
        assert [parameter.name for parameter in described if parameter.description] == list(NODE_SETTINGS)

    def test_the_doctor_passes_this_cell_and_names_what_is_wrong_with_another(self, cell):
        def failures(**settings):
            findings = Doctor(cell.node, Cell.of(graph.SIMULATED_CELL | settings), SHIPPED).examine()
            return {finding.subject: finding.text for finding in findings if finding.verdict == "FAIL"}

        assert failures() == {}
        found = failures(gripper="fr3_gripper", controller="other", base_frame="table", joint_prefix="panda_joint")
        assert list(found) == ["arm state", "controller", "gripper", "TF"]
        assert "found: /franka_gripper/grasp" in found["gripper"]

    def test_simulation_weights_will_not_move_an_arm_that_is_not_the_simulators(self, cell):
        cell.operator.reset(SEED)
        driver = cell.node.create_publisher(JointState, names.ARM_STATE, 1)
        with pytest.raises(InputError, match="simulation only"):
            cell.operator.imitate(cell.demo, "", 0, cell.folder / "real")
        # From another thread it could vanish under the executor's wait, and end the executor.
        wait_for(cell.node.executor.create_task(cell.node.destroy_publisher, driver).done, 10, "it was not destroyed")

    @pytest.mark.parametrize("kind", faults.KINDS)
    def test_a_fault_ends_the_goal_safely_and_the_next_goal_runs(self, cell, kind):
        """Deadlines are the benchmark's to judge."""
        row = faults.trial(cell, kind, EARLY)
        assert row["problems"] == [], row

    def test_an_absent_node_is_named_without_a_long_wait(self, cell):
        node = Node("elsewhere", namespace="empty", context=cell.node.context)
        with pytest.raises(UnavailableError, match="coordinator node is absent"):
            Client(node).wait_until_ready(0.2)
        node.destroy_node()


def test_ctrl_c_leaves_a_readable_bag_and_no_process(tmp_path):
    command = [Path(sys.executable).with_name("trajskill"), "demo", "--ros", "--out", tmp_path]
    with subprocess.Popen(command, start_new_session=True) as demo:
        wait_for((tmp_path / "demo").exists, 180, "the recording never started")
        children = psutil.Process(demo.pid).children(recursive=True)
        time.sleep(1)
        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait(20) == 130
    assert len(children) == len(graph.KITCHEN)
    assert not any(child.is_running() for child in children)
    with AnyReader([tmp_path / "demo"]) as reader:
        assert reader.message_count > 0
