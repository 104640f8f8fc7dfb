"""Recording, over real DDS."""

import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from trajskill_bringup import graph
from trajskill_bringup.client import spinning_node
from trajskill_bringup.recording import Recorder
from trajskill_bringup.starter import private_domain, running
from trajskill_core.errors import InputError, UnavailableError
from trajskill_core.files import write_video
from trajskill_core.ros.topics import Recent, wait_for
from trajskill_core.tracks import Tracks
from trajskill_perception.demos import open_demo
from trajskill_perception.extraction import extract_tracks
from trajskill_perception.recorded import recorded_tracks
from trajskill_perception.topics import OVERLAY_TOPIC

TRAJSKILL = Path(sys.executable).with_name("trajskill")


@pytest.fixture
def node():
    with private_domain(), spinning_node() as node:
        yield node


@contextmanager
def driver(node, topic):
    """A best-effort JPEG camera whose stamps skip one frame in ten."""
    images = node.create_publisher(CompressedImage, f"{topic}/image_raw/compressed", qos_profile_sensor_data)
    infos, done = node.create_publisher(CameraInfo, f"{topic}/camera_info", 5), threading.Event()

    def publish():
        for index in count():
            noise = np.random.default_rng(index).integers(0, 255, (120, 160, 3), np.uint8)
            message = CompressedImage(format="jpeg", data=cv2.imencode(".jpg", noise)[1].tobytes())
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(
                (30 + index + index // 9) * 10**9 // 30, 10**9
            )
            images.publish(message)
            infos.publish(CameraInfo(k=[90.0, 0.0, 80.0, 0.0, 90.0, 60.0, 0.0, 0.0, 1.0]))
            if done.wait(1 / 30):
                return

    (thread := threading.Thread(target=publish)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_a_played_video_is_recorded_and_tracked_meanwhile(filmed, node, tmp_path):
    images = [image for _, image in filmed[0].frames()]
    write_video(tmp_path / "demo.mp4", images, 15)
    overlay, bag = Recent(node, Image, OVERLAY_TOPIC), tmp_path / "bag"
    command = [TRAJSKILL, "record", bag, "--source", tmp_path / "demo.mp4", "--instruction", "<b>pot</b> ça"]
    run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180)
    assert run.returncode == 0, run.stderr
    assert f"{len(images)} frames" in run.stdout
    assert "15.0 a second, no gaps" in run.stdout
    assert overlay.messages[-1].width == 576
    assert open_demo(bag).instruction == "<b>pot</b> ça"
    assert Tracks.load(bag / "tracks.npz").xy == pytest.approx(extract_tracks(open_demo(bag)).xy)

    assert np.abs(recorded_tracks(bag).ends[1] - cv2.resize(images[-1], (384, 256)).astype(int)).mean() < 4
    (other := tmp_path / "other").mkdir()
    shutil.copy(bag / "tracks.npz", other)
    Tracks.load(bag / "tracks.npz").save(bag / "tracks.npz")
    assert recorded_tracks(other) is recorded_tracks(bag) is recorded_tracks(tmp_path / "demo.mp4") is None


def test_ctrl_c_keeps_the_only_camera_and_reports_its_gaps(node, tmp_path):
    command = [TRAJSKILL, "record", bag := tmp_path / "bag", "--no-tracks"]
    with driver(node, "wrist"), subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as run:
        wait_for(bag.exists, 120, "the recording never started")
        time.sleep(1.5)
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=30)[0].decode()
    assert run.returncode == 0
    with AnyReader([bag]) as reader:
        frames = reader.topics["/wrist/image_raw/compressed"].msgcount
    assert said.startswith(f"{frames} frames of /wrist/image_raw/compressed")
    assert "gaps, the longest" in said
    assert open_demo(bag).intrinsics.tolist() == [90, 90, 80, 60]


def test_a_missing_camera_and_a_failing_disk(node, tmp_path):
    with running([graph.RECORDER], {}, tmp_path) as nodes, driver(node, "left"), driver(node, "right"):
        (recorder := Recorder(node)).stage.require(120)
        with pytest.raises(UnavailableError, match="/left/image_raw/compressed, /right/image_raw/compressed"):
            recorder.record_camera(tmp_path / "none", 1.0)
        assert not (tmp_path / "none").exists()
        resource.prlimit(nodes.processes["recorder"].pid, resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))
        with pytest.raises(InputError, match="What came before is in"):
            recorder.record_camera(tmp_path / "full", 60.0, topic="left/image_raw/compressed")
    assert len(list(open_demo(tmp_path / "full").frames())) > 20
    with AnyReader([next((tmp_path / "full").glob("*.mcap"))]) as reader:
        assert reader.message_count > 20
