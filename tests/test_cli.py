"""The commands, on the shipped weights."""

import json
import shutil

import numpy as np
import pytest

from trajskill_bringup.cli import main
from trajskill_core.checkpoint import SHIPPED, identify
from trajskill_core.files import write_video

RUN_FILES = {"tracks.npz", "overlay.mp4", "generated.mp4", "execution.mp4", "result.json", "report.html"}


def cli(*arguments):
    return main([str(argument) for argument in arguments])


def test_demo_succeeds_and_keeps_markup_as_text(tmp_path):
    assert cli("demo", "--out", tmp_path, "--instruction", "<script>do it</script>") == 0
    assert {path.name for path in tmp_path.iterdir()} == RUN_FILES
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["success"], result["seed"], result["checkpoint"]) == (True, 0, identify(SHIPPED))
    assert "&lt;script&gt;do it" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", ["plant_into_pot.mp4", "mug_onto_coaster_marble.mp4"])
def test_the_robot_follows_a_real_clip(real_clips, tmp_path, name):
    assert cli("run", real_clips / name, "--out", tmp_path) == 0
    assert json.loads((tmp_path / "result.json").read_text())["path_rms_m"] < 0.03
    assert "staged" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "rate", "low", "high"),
    [
        (["--control", "other-video"], "success", 0.75, 1),
        (["--control", "text-only"], "pick", 0.75, 1),
        (["--control", "no-tracks"], "success", 0, 0.5),
        (["--preset", "obstacle", "--demonstrator", "sphere"], "same_side", 0.75, 1),
    ],
)
def test_the_demonstration_drives_the_robot(tmp_path, options, rate, low, high):
    out = tmp_path / "eval.json"
    assert cli("eval", "kitchen", "--episodes", 4, "--seed", 900_200, "--workers", 1, "--json", out, *options) == 0
    found = json.loads(out.read_text())
    assert found["episodes"] == len(found["rows"]) == 4
    assert low <= found[rate] <= high


@pytest.mark.parametrize("command", ["extract", "run"])
@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("gone.mp4", lambda path: None, "does not exist"),
        ("empty.mp4", lambda path: path.touch(), "is empty"),
        ("noise.mp4", lambda path: path.write_bytes(bytes(range(256)) * 9), "damaged"),
        ("noise.mcap", lambda path: path.write_bytes(bytes(range(256)) * 9), "damaged"),
        ("folder", lambda path: path.mkdir(), "no images"),
        ("still.mp4", lambda path: write_video(path, np.full((20, 96, 128, 3), 90, np.uint8), 10), "No object"),
    ],
)
def test_a_bad_clip_exits_2_with_its_cause(tmp_path, capsys, command, name, make, cause):
    make(tmp_path / name)
    assert cli(command, tmp_path / name, "--out", tmp_path / "out") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def edit_card(folder, **changes):
    card = folder / "policy.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | changes))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "policy.safetensors").unlink(), "Cannot read the policy"),
        (lambda folder: (folder / "generator.json").write_text("{"), "Cannot read the generator"),
        (lambda folder: shutil.copy(folder / "generator.safetensors", folder / "policy.safetensors"), "not the file"),
        (lambda folder: edit_card(folder, robot="sawyer"), "robot 'sawyer'"),
        (lambda folder: edit_card(folder, format_version=99), "format_version 99"),
        (lambda folder: edit_card(folder, config={"layers": 9}), "does not fit its config"),
        (lambda folder: edit_card(folder, camera_range={"min": [0] * 16, "max": [0] * 16}), "another camera"),
    ],
)
def test_bad_weights_exit_2_with_their_cause(tmp_path, capsys, spoil, cause):
    spoil(folder := shutil.copytree(SHIPPED, tmp_path / "weights"))
    assert cli("eval", "kitchen", "--episodes", 1, "--control", "no-tracks", "--checkpoint", folder) == 2
    assert cause in capsys.readouterr().err
