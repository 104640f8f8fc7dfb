"""Setting a cell up: its file, its calibration, and the checks before a goal."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from trajskill_bringup import graph
from trajskill_bringup.calibrating import handeye, importing
from trajskill_bringup.calibrating.simulated import take_views
from trajskill_bringup.cli import main
from trajskill_core.board import Board
from trajskill_core.calibration import Calibration
from trajskill_core.cell import Cell
from trajskill_core.errors import FaultError, InputError, TaskError
from trajskill_core.tracks import Tracks
from trajskill_eval.trials import Protocol, Trial
from trajskill_policy import preflight
from trajskill_policy.lookout import unbroken_watch
from trajskill_policy.permission import Permission, check_weights
from trajskill_sim.kitchen import Kitchen

SAMPLES = Path(__file__).resolve().parents[2] / "shared/data/calibration"
FRAMES = "robot_base_frame: fr3_link0, tracking_base_frame: camera_link"
EASY_HANDEYE = f"parameters: {{eye_on_hand: false, {FRAMES}}}\n"
EASY_HANDEYE += "transformation: {x: 1.2, y: -1e-1, z: 0.7, qx: 0, qy: 0, qz: 0.6, qw: 0.8}"
EASY_HANDEYE_2 = f"parameters: {{calibration_type: eye_on_base, {FRAMES}}}\n"
EASY_HANDEYE_2 += "transform: {translation: {x: 1.2, y: -0.1, z: 0.7}, rotation: {x: 0, y: 0, z: 0.6, w: 0.8}}"
MOVEIT = '<launch><node pkg="tf2_ros" args="1.2 -0.1 0.7  0 0 0.6 0.8 fr3_link0 camera_link"/></launch>'


def test_a_cell_file_names_a_panda_and_arguments_override_it(tmp_path):
    (path := tmp_path / "cell.yaml").write_text(
        "robot_type: panda\nspeed: 1\nmax_force: 020\ncalibration: c.json\npeers:\n", "utf-16"
    )
    cell = Cell.load(path, {"speed": "0.3", "workspace_max": "[0.7, 0.4, 0.5]"})
    assert (cell.joints[6], cell.base, cell.arm_controller) == ("panda_joint7", "panda_link0", "panda_arm_controller")
    assert (cell.speed, cell.workspace_max, cell.calibration) == (0.3, (0.7, 0.4, 0.5), str(tmp_path / "c.json"))
    assert cell.max_force == 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_forse: 10", "not a cell setting"),
        ("speed: 0,5", "Give a value like 0.5"),
        ("speed: nan", "speed is from"),
        ("speed: yes", "Give a value like 0.5"),
        ("workspace_max: [760, 480, 550]", "in metres"),
        ("max_force: 10\nmax_force: 90", "twice"),
        ("", "no settings"),
        ("gripper: my hand", "gripper is a ROS name"),
        ("- a list", "Cannot read"),
    ],
)
def test_a_wrong_cell_file_is_refused(tmp_path, text, cause):
    (tmp_path / "cell.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Cell.load(tmp_path / "cell.yaml")


def test_a_real_arm_never_shares_a_simulations_domain():
    with pytest.raises(InputError, match="ROS_DOMAIN_ID is 77"):
        graph.beside_a_real_arm({"ROS_DOMAIN_ID": "77"}, Cell())


def test_a_real_arm_is_slow_until_a_demonstration_has_run_and_again_after_a_fault():
    permission = Permission(Cell(speed=0.8))
    assert not permission.enable()
    assert permission.pace(True, 1) == 0.25
    permission.prove(1)
    assert (permission.pace(True, 1), permission.pace(True, 2)) == (0.8, 0.25)
    permission.latch("it hit something")
    assert permission.pace(True, 1) == 0.25
    with pytest.raises(FaultError, match="it hit something"):
        permission.check_unlatched()


def test_weights_for_another_robot_are_refused():
    check_weights([{"robot": "fer", "data": "real"}], Cell(robot_type="panda"), real=True)
    with pytest.raises(InputError, match="for the fr3"):
        check_weights([{"robot": "fr3", "data": "real"}], Cell(robot_type="panda"), real=True)


@pytest.mark.parametrize("seed", range(900_320, 900_326))
def test_the_scene_checks_see_through_noise_and_exposure(seed):
    trial, rng = Trial.draw(seed, Protocol()), np.random.default_rng(seed)
    food, showing, camera = trial.move.food, trial.demonstration, trial.scene.camera
    xy = camera.project(showing.path)[:, None]
    tracks = Tracks(xy, np.ones(xy.shape[:2], bool), np.arange(len(xy)), np.zeros(1, int), camera.size)

    def sensed(frame, gain=1.0):
        return (gain * frame.colour + rng.normal(0, 5, frame.colour.shape)).clip(0, 255).astype(np.uint8)

    with Kitchen(trial.scene) as kitchen:
        shown = preflight.Shown(tracks, *(sensed(showing.show(kitchen, index)) for index in (0, len(showing) - 1)))
        with pytest.raises(TaskError, match="not reset"):
            shown.check_reset(sensed(kitchen.render(), 0.8))
        kitchen.place(food, food.position + np.array([0.008, 0.008, 0]))
        shown.check_reset(sensed(kitchen.render(), 0.8))
        preflight.check_still([sensed(kitchen.render(), gain) for gain in (0.9, 0.85, 0.95)])
        with pytest.raises(TaskError, match="moving"):
            preflight.check_still([sensed(showing.show(kitchen, len(showing) // 3 + step)) for step in (0, 5, 10)])


@pytest.mark.parametrize(
    ("arrivals", "start"),
    [
        ([0, 0.07, 0.14, 0.21, 0.28, 0.35, 0.42], 1),
        ([0, 9, 9.15, 9.31], 1),
        ([0.14, 0.21, 0.28, 0.35, 0.42], None),  # too short
        ([0, 0.07, 0.14, 0.35], None),  # a gap
        ([0, 0.1, 0.2, 0.3, 60], None),  # an earlier goal's
        ([0, 0.31], None),
        ([5], None),
    ],
)
def test_pictures_from_before_an_enable_count_only_as_one_whole_watch(arrivals, start):
    assert unbroken_watch(arrivals) == start


def test_calibration_recovers_the_simulated_camera(tmp_path):
    out = tmp_path / "c.json"
    assert main(["calibrate", "--simulate", "--seed", "900330", "--out", str(out)]) == 0
    truth = Trial.draw(900_330, Protocol()).scene.camera.base_from_camera
    millimetres, degrees = handeye.difference(Calibration.load(out).base_from_camera, truth)
    assert millimetres < 5
    assert degrees < 0.5
    assert cv2.imread(str(tmp_path / "c-check.png")).shape == (384, 576, 3)
    assert main(["calibrate", "--simulate", "--out", str(out)]) == 2  # never overwritten


def test_calibration_refuses_views_that_cannot_give_a_pose():
    views, lens, _ = take_views(Board(), 900_331, 8)
    with pytest.raises(TaskError, match="turned too little"):
        handeye.solve(views[:1] * 8, lens)
    with pytest.raises(TaskError, match="disagree"):
        handeye.solve([handeye.View(v.joints, v.image, 1.1 * v.corners, v.pixels) for v in views], lens)


def test_the_printed_board_is_found(tmp_path):
    assert main(["calibrate", "--board", str(tmp_path / "board.png")]) == 0
    assert len(Board().find(cv2.imread(str(tmp_path / "board.png")))[0]) == 15


@pytest.mark.parametrize("text", [EASY_HANDEYE, EASY_HANDEYE_2, MOVEIT])
def test_an_eye_on_base_result_is_imported(tmp_path, text):
    (tmp_path / "result").write_text(text, "utf-8-sig", newline="\r\n")
    assert main(["calibrate", "--import", str(tmp_path / "result"), "--out", str(tmp_path / "c.json")]) == 0
    found = Calibration.load(tmp_path / "c.json")
    assert (found.frame, found.base_from_camera[:3, 3].tolist()) == ("camera_link", [1.2, -0.1, 0.7])
    assert Rotation.from_matrix(found.base_from_camera[:3, :3]).as_quat() == pytest.approx([0, 0, 0.6, 0.8])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (EASY_HANDEYE.replace("false", "true"), "eye-in-hand"),
        (EASY_HANDEYE_2.replace("eye_on_base", "eye_in_hand"), "eye-in-hand"),
        (MOVEIT.replace("fr3_link0", "fr3_hand"), "eye-in-hand"),
        (EASY_HANDEYE.replace("eye_on_hand: false, ", ""), "no 'eye_on_hand'"),
        (EASY_HANDEYE.replace("1.2", "1200"), "0.1 to 10 m"),
        ("", "it is empty"),
    ],
)
def test_other_results_are_refused_by_name(tmp_path, text, cause):
    (tmp_path / "result").write_text(text)
    with pytest.raises(InputError, match=cause):
        importing.read([tmp_path / "result"])


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_what_opencv_writes_is_imported(tmp_path, suffix):
    storage = cv2.FileStorage(str(path := tmp_path / f"lens.{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("camera_matrix", np.array([[600.0, 0, 320], [0, 601, 240], [0, 0, 1]]))
    storage.write("distortion_coefficients", np.array([[0.1, -0.2, 1e-5, 0, 0]]))
    storage.release()
    lens = importing.read([path]).lens
    assert (lens.intrinsics.tolist(), lens.distortion[2]) == ([600, 601, 320, 240], pytest.approx(1e-5))


@pytest.mark.skipif(not SAMPLES.exists(), reason="the sample calibrations are not beside this clone")
def test_public_lenses_are_read_and_eye_in_hand_results_refused():
    focal = {"ros_camera_info_640x480.yaml": 438.78, "ros_camera_info_1280x720.yaml": 942.53}
    focal |= {"ros_camera_info_8_coefficients.ini": 369.34, "opencv_camera_charuco.yml": 452.51}
    for name, fx in (focal | {"opencv_camera_params.yml": 628.16}).items():
        assert importing.read([SAMPLES / name]).lens.intrinsics[0] == pytest.approx(fx, abs=0.01)
    refused = list(SAMPLES.glob("*handeye*"))
    assert len(refused) == 4
    for path in refused:
        with pytest.raises(InputError, match="eye-in-hand"):
            importing.read([path])
