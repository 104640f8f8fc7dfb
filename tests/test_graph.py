"""The real nodes, in separate processes, over real DDS."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from ament_index_python import get_package_share_directory
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import JointState

from trajskill_bringup import graph
from trajskill_bringup.client import Operator, spinning_node
from trajskill_bringup.starter import private_domain, running
from trajskill_core import franka, names
from trajskill_core.errors import CancelledError, InputError, UnavailableError
from trajskill_core.ros.client import DEADLINE
from trajskill_core.ros.node import Recent, wait_for
from trajskill_perception.demos import open_demo

SEED = 900_300
HASHES = {
    "franka_msgs/action/Grasp": "RIHS01_8e8a4bb9d96564ae56fb2d47e932c65656316f5c10365958a26df3517a06bb92",
    "franka_msgs/action/Move": "RIHS01_ff1f93537cae0ce92792433e368199606771ad62bb819d78078bfe37144d3ef1",
    "tf2_msgs/msg/TFMessage": "RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
}


@pytest.mark.parametrize("name", HASHES)
def test_outside_types_are_wire_compatible(name):
    package, _, rest = name.partition("/")
    described = json.loads(Path(get_package_share_directory(package), f"{rest}.json").read_text())
    assert {"type_name": name, "hash_string": HASHES[name]} in described["type_hashes"]


def test_a_simulation_leaves_the_users_domain_and_peers():
    env = graph.isolated(
        {"ROS_DOMAIN_ID": "3", "ROS_STATIC_PEERS": "cell", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, 80
    )
    assert (env["ROS_DOMAIN_ID"], env["ROS_AUTOMATIC_DISCOVERY_RANGE"]) == ("80", "LOCALHOST")
    assert "ROS_STATIC_PEERS" not in env


class Cell:
    def __init__(self, node, nodes, folder):
        self.node, self.nodes, self.folder, self.bag = node, nodes, folder, folder / "first/demo"
        self.operator, self.arm = Operator(node), Recent(node, JointState, names.ARM_STATE, keep=1)
        self.operator.wait_for_graph()
        self.result, _ = self.operator.episode(SEED, "hand", "do what I did", folder / "first", "object")

    def start_moving(self):
        self.operator.reset(SEED)
        call = self.operator.coordinator.start(demo=str(self.bag), folder=str(self.folder / "again"))
        wait_for(lambda: np.abs(self.arm.messages[-1].position - franka.HOME).max() > 0.1, 30, "the arm never moved")
        return call

    def speed_after(self, seconds):
        time.sleep(seconds)
        return np.abs(self.arm.newer(time.monotonic(), 2).velocity).max()


@pytest.fixture(scope="class")
def cell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    with private_domain(), running(graph.KITCHEN, {"use_sim_time": True}, folder) as nodes, spinning_node() as node:
        yield Cell(node, nodes, folder)


class TestGraph:
    """These share one graph, and the last ones kill its nodes."""

    def test_the_main_job_succeeds_from_a_recorded_bag(self, cell):
        assert cell.result.success, cell.result.reason
        assert list(cell.result.seconds) == ["record", "extract", "generate", "execute"]
        assert (cell.folder / "first/report.html").read_text().count("<video") == 3
        assert list(cell.bag.glob("*.mcap"))
        with AnyReader([cell.bag]) as reader:
            assert all(
                reader.topics[f"/{topic}"].msgcount > 40 for topic in (names.COLOUR, names.DEPTH, names.CAMERA_INFO)
            )

    def test_a_recording_is_never_overwritten(self, cell):
        with pytest.raises(InputError, match="never overwritten"):
            cell.operator.record_camera(cell.bag, 1.0)

    def test_a_recording_of_set_length(self, cell):
        recorded = cell.operator.record_camera(cell.folder / "timed", 1.0)
        assert 1.0 <= recorded.seconds < 1.5
        assert len(list(open_demo(cell.folder / "timed").frames())) == recorded.frames

    def test_bad_goals_get_an_error_code_and_a_cause(self, cell):
        with pytest.raises(InputError, match="does not exist"):
            cell.operator.imitate(cell.folder / "nothing", "", 0, cell.folder / "bad")
        with pytest.raises(InputError, match="videos of shape"):
            cell.operator.stages["execute"].start().wait()

    def test_a_second_goal_is_rejected_and_cancelling_brakes_the_arm(self, cell):
        call = cell.start_moving()
        with pytest.raises(InputError, match="busy"):
            cell.operator.coordinator.start(demo=str(cell.bag))
        call.cancel()
        with pytest.raises(CancelledError):
            call.wait()
        assert cell.speed_after(1) < 0.02

    def test_the_policy_will_not_move_an_arm_that_is_not_the_simulators(self, cell):
        cell.operator.reset(SEED)
        driver = cell.node.create_publisher(JointState, names.ARM_STATE, 1)
        with pytest.raises(InputError, match="simulated arm only"):
            cell.operator.imitate(cell.bag, "", 0, cell.folder / "real")
        cell.node.destroy_publisher(driver)

    def test_a_killed_node_ends_the_goal_by_name_and_the_arm_stops(self, cell):
        call = cell.start_moving()
        cell.nodes.processes["policy"].kill()
        killed = time.monotonic()
        with pytest.raises(UnavailableError, match="policy node"):
            call.wait()
        assert time.monotonic() - killed < 2 * DEADLINE
        assert cell.speed_after(0) < 0.02

    def test_an_absent_node_ends_the_goal_by_name(self, cell):
        cell.nodes.processes["flow"].terminate()
        cell.nodes.processes["flow"].wait()
        with pytest.raises(UnavailableError, match="flow node"):
            cell.operator.imitate(cell.bag, "", 0, cell.folder / "absent")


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
