"""Scenarios that `test_machines.py` runs inside network namespaces of their own, joined by one cable."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from trajskill_interfaces.srv import AuditMotion

from trajskill_bringup import graph
from trajskill_bringup.bench.actions import relabelled_as_real
from trajskill_bringup.client import spinning_node
from trajskill_bringup.simulated import Operator
from trajskill_bringup.starter import private_domain, running
from trajskill_core import names
from trajskill_core.cell import Cell
from trajskill_core.errors import CancelledError, TaskError
from trajskill_core.files import write_video
from trajskill_core.ros.client import call_service
from trajskill_core.ros.topics import Recent, wait_for
from trajskill_eval.trials import Protocol, Trial
from trajskill_sim.demonstrators import FPS
from trajskill_sim.kitchen import Kitchen

HERE, THERE = "192.0.2.1", "192.0.2.2"  # set aside for documentation
SEED = 900_300
NAMES = {"namespace": "left", "joint_prefix": "left_joint", "gripper": "hand", "base_frame": "left_base"}
QUIET = "echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6; ip link set lo up"


def shell(command):
    subprocess.run(["sh", "-c", command], check=True)


def sent_packets():
    return json.loads(subprocess.check_output(["ip", "-j", "-s", "link", "show", "near"]))[0]["stats64"]["tx"][
        "packets"
    ]


def await_carrier(link):
    """Fast DDS ignores an interface that has none when it starts."""
    wait_for(lambda: b"state UP" in subprocess.check_output(["ip", "link", "show", link]), 60, f"{link} is down")


def isolation():
    """A user's settings reach out; a simulation started under them does not."""
    shell(f"{QUIET}; ip link add near type veth peer name far; ip addr add {HERE}/24 dev near")
    shell("ip link set near up; ip link set far up; ip route add default dev near")
    await_carrier("near")
    os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_STATIC_PEERS": THERE}
    with private_domain(), running([graph.SIMULATOR, graph.RECORDER], graph.SIMULATED, FOLDER), spinning_node() as node:
        Recent(node, JointState, names.ARM_STATE).next(120)
    assert sent_packets() == 0
    subprocess.run(
        [sys.executable, "-c", "import rclpy, time; rclpy.init(); n = rclpy.create_node('n'); time.sleep(1)"]
    )
    assert sent_packets() > 0


def join(address, peer, link):
    shell(f"ip addr add {address}/24 dev {link}; ip link set {link} up")
    await_carrier(link)
    os.environ |= graph.beside_a_real_arm({"ROS_DOMAIN_ID": "5"}, Cell(peers=peer))


def arm_side(mode):
    """The real-time machine, with its own shared memory. Unlike a real one it has the camera, so images are small."""
    shell(f"{QUIET}; mount -t tmpfs none /dev/shm")
    print(flush=True)
    input()
    join(THERE, HERE, "far")
    with running([graph.SIMULATOR], NAMES | {"mode": mode, "wall_clock": True, "small_images": True}, FOLDER):
        sys.stdin.read()


def two_machines(mode, whole=False):
    """The policy takes the simulator for a real arm. The weights are relabelled so that it may move it."""
    shell(QUIET)
    command = ["unshare", "--net", "--mount", sys.executable, __file__, "arm_side", mode]
    weights = relabelled_as_real(FOLDER / "weights")
    settings = NAMES | graph.SIMULATED_CELL | {"mode": mode, "checkpoint": str(weights)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as other:
        other.stdout.readline()
        shell(f"ip link add near type veth peer name far netns {other.pid}")
        other.stdin.write(b"\n")
        join(HERE, THERE, "near")
        with running(graph.STACK, settings, FOLDER) as nodes, spinning_node("left") as node:
            operate(Operator(node, nodes.check), node.create_client(AuditMotion, "sim/audit"), whole)


def operate(operator, audit, whole):
    def cancel_soon():
        wait_for(lambda: len(call_service(audit, "").chunk_gaps) > 30, 60, "the arm never moved")
        operator.cancel()

    def reach_in():
        """After the view has been still for long enough, and before the enable."""
        time.sleep(0.6)
        showing.append(operator.recorder.demonstrator.start(demonstrator="hand"))
        wait_for(lambda: getattr(showing[0].feedback, "progress", 0) > 0.15, 60, "the hand never came")
        return True

    showing = []
    operator.wait_for_graph()
    trial = Trial.draw(SEED, Protocol())
    with Kitchen(trial.scene) as kitchen:
        write_video(demo := FOLDER / "demo.mp4", (image for _, image in trial.film(kitchen).frames()), FPS)
    operator.reset(SEED)
    with pytest.raises(TaskError, match="No goal is waiting"):
        operator.enable()
    with pytest.raises(CancelledError, match="not enabled"):
        operator.execute(demo, folder=FOLDER / "declined", confirm=lambda: False)
    with pytest.raises(TaskError, match="Something is moving"):
        operator.execute(demo, folder=FOLDER / "crowded", confirm=reach_in)
    showing[0].cancel()
    assert call_service(audit, "").last_moved == 0
    operator.reset(SEED)
    if whole:
        operator.execute(demo, folder=FOLDER / "run", confirm=lambda: True)
        assert operator.judge().success
    else:
        with pytest.raises(CancelledError):
            operator.execute(demo, folder=FOLDER / "run", confirm=lambda: not Thread(target=cancel_soon).start())
    motion = call_service(audit, "")
    peaks = dict(zip(motion.limits, np.round(motion.peaks, 2).tolist(), strict=True))
    print(peaks, f"{sent_packets()} packets sent")
    assert 0 < peaks["measured tool speed"] < 0.3  # a first run is slow


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        FOLDER = Path(scratch)
        globals()[sys.argv[1]](*sys.argv[2:])
