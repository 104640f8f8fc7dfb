"""Datasets from bags and from others' LeRobot data, and the checks before training."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rosbags.highlevel import AnyReader

from trajskill_bringup.cli import main
from trajskill_bringup.datasets.bagging import record_bags
from trajskill_bringup.datasets.kitchen import rehearse
from trajskill_core import names
from trajskill_core.calibration import Calibration, Lens
from trajskill_core.camera import MODEL_SIZE, Camera
from trajskill_core.episodes import COLOUR, DEPTH, Dataset
from trajskill_core.growing import added_sources
from trajskill_core.robot import CLOSED, TOOL
from trajskill_core.ros.topics import wait_for
from trajskill_perception.bag_writer import new_bag

SEED = 900_600


def cli(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    record_bags(folder := tmp_path_factory.mktemp("bags"), 2, SEED)
    return sorted(folder.iterdir())


def test_a_bag_gets_the_labels_that_the_simulator_would_give(bags, tmp_path, monkeypatch):
    assert cli("dataset", tmp_path / "data", "--bags", *bags) == 0
    dataset, truth = Dataset(tmp_path / "data"), rehearse(SEED, None, False, (8, 8), calm=True)
    found, true = dataset.episode(0), truth.episode()
    assert (len(dataset), dataset.origin["data"], dataset.fault(0)) == (2, "simulated", "")
    assert found.state[:, TOOL] == pytest.approx(true.state[: len(found), TOOL], abs=1e-3)
    assert (found.state[:, CLOSED] != true.state[: len(found), CLOSED]).sum() <= 2
    assert np.abs(found.poses - true.poses[: len(found)])[:, 0, :3].mean() < 0.006
    assert np.abs(found.points.mean(axis=1) - true.points[: len(found)].mean(axis=1)).mean() < 3
    monkeypatch.chdir(tmp_path)
    assert cli("dataset", "data", "--show", 1) == 0
    assert (tmp_path / "episode-1.mp4").exists()


@pytest.mark.parametrize(
    ("topic", "lost", "said", "code"),
    [
        (f"{names.COLOUR}/compressed", range(20, 23), "1 gaps, the longest 0.40 s", 0),
        (names.ARM_STATE, range(20, 32), "is silent for 1.3 s", 2),
        ("franka_gripper/joint_states", range(999), "lacks franka_gripper/joint_states", 2),
        ("tf_static", range(1), "trajskill calibrate", 2),
    ],
)
def test_gaps_are_reported_and_a_spoilt_bag_is_left_out(bags, tmp_path, capsys, topic, lost, said, code):
    with AnyReader([bags[0]]) as reader:
        kinds, messages = {name: one.msgtype for name, one in reader.topics.items()}, list(reader.messages())
    with new_bag(tmp_path / "bag", kinds, "", 0) as write:
        for connection, at, raw in messages:
            if connection.topic != f"/{topic}" or round(at / 1e8) - 10 not in lost:
                write(connection.topic, at, raw)
    assert cli("dataset", tmp_path / "data", "--bags", tmp_path / "bag", bags[1]) == code
    assert said in capsys.readouterr().err
    assert len(Dataset(tmp_path / "data")) == 2 - bool(code)


def test_a_killed_conversion_resumes_to_the_same_dataset(bags, tmp_path):
    many = [shutil.copytree(bags[number % 2], tmp_path / f"bag{number}") for number in range(4)]
    command = [Path(sys.executable).with_name("trajskill"), "dataset", tmp_path / "data", "--bags", *many]
    with subprocess.Popen(command) as run:
        wait_for(lambda: added_sources(tmp_path / "data"), 60, "nothing was converted")
        run.send_signal(signal.SIGKILL)
    assert len(added_sources(tmp_path / "data")) < 4
    assert cli(*command[1:]) == 0
    dataset = Dataset(tmp_path / "data")
    assert [dataset.fault(index) for index in range(len(dataset))] == [""] * 4
    assert np.array_equal(dataset.episode(1).state, dataset.episode(3).state)


KEYS = f"data: simulated\ncolour: {COLOUR}\njoints: observation.state[0:7]\ngripper: observation.state[11]\n"


def test_a_lerobot_dataset_is_imported_through_a_key_map(data, tmp_path):
    theirs = Dataset(data)
    camera = Camera.from_vector(theirs.episode(0).camera[0].astype(float))
    Calibration(camera.base_from_camera, lens=Lens(MODEL_SIZE, camera.intrinsics, np.zeros(5))).save(
        tmp_path / "c.json"
    )
    (tmp_path / "keys.yaml").write_text(f"{KEYS}depth: {DEPTH}\ncalibration: c.json\n")
    assert cli("dataset", tmp_path / "ours", "--import", data, "--keys", tmp_path / "keys.yaml") == 0
    ours = Dataset(tmp_path / "ours")
    assert (ours.tasks, ours.has_depth) == (theirs.tasks, True)
    assert ours.episode(0).poses[-1, 0, :2] == pytest.approx(theirs.episode(0).poses[-1, 0, :2], abs=0.02)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (KEYS.replace("0:7", "0:6"), "joints is 7 columns"),
        (KEYS.replace("0:7", "5:12"), "outside this arm's range"),
        (KEYS.replace("colour", "color"), "gives no colour"),
        (f"{KEYS}gripper_opened: 1", "not a key map"),
        (f"{KEYS}gripper_open:", "not a key map"),
        (f"{KEYS}gripper_open: 0\ngripper_closed: 0.08", "the wrong way round"),
        (f"{KEYS}gripper_open: 0.01", "width runs from"),
    ],
)
def test_a_wrong_key_map_is_named(data, tmp_path, capsys, keys, cause):
    (tmp_path / "keys.yaml").write_text(keys)
    assert cli("dataset", tmp_path / "ours", "--import", data, "--keys", tmp_path / "keys.yaml") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "ours").exists()


def change(column, how):
    def spoil(root):
        table = pq.read_table(path := root / "data/chunk-000/file-001.parquet")
        values = pa.array(how(np.array(table[column].to_pylist())).tolist(), table[column].type)
        pq.write_table(table.set_column(table.column_names.index(column), column, values), path)

    return spoil


def at_30_hz(root):
    (root / "meta/info.json").write_text(json.dumps(json.loads((root / "meta/info.json").read_text()) | {"fps": 30}))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            change("observation.state", lambda values: values * np.nan),
            "Episode 1 has NaN or infinity in observation.state",
        ),
        (
            change("action", lambda values: values * [0.01, 0.01, 0.01, 1, 1, 1]),
            "Episode 1 has another action convention",
        ),
        (change("timestamp", lambda values: values / 3), "Episode 1 is not at the dataset's 10 Hz"),
        (lambda root: next(root.glob("videos/*/*/file-002.mp4")).write_bytes(b"half"), "Episode 2 is damaged"),
        (lambda root: (root / "data/chunk-000/file-000.parquet").write_bytes(b"PAR1"), "Episode 0 is damaged"),
        (at_30_hz, "is at 30 Hz"),
    ],
)
def test_a_bad_episode_is_named_and_not_trained_on(data, tmp_path, capsys, spoil, cause):
    spoil(root := shutil.copytree(data, tmp_path / "data"))
    assert cli("train", root, "--out", tmp_path / "out") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
