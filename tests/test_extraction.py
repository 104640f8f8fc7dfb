"""Finding and following what was moved."""

import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from trajskill_bringup.cli import main
from trajskill_core.errors import InputError
from trajskill_core.files import write_video
from trajskill_core.tracks import Tracks
from trajskill_eval import tracking
from trajskill_eval.trials import Protocol, Trial
from trajskill_perception import backbone
from trajskill_perception.demos import Demo, open_demo
from trajskill_perception.extraction import Selection, extract_tracks
from trajskill_perception.flow import DenseFlow, open_flow
from trajskill_sim.hard_demos import film
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.staging import path_rms


def assert_follows(tracks, trial):
    truth, tolerance = trial.scene.camera.project(trial.demonstration.path), 0.025 * np.hypot(*tracks.size)
    assert np.linalg.norm(tracks.path()[[0, -1]] - truth[[0, -1]], axis=1).max() < tolerance
    assert path_rms(tracks.path(), truth) < tolerance


def shown(images, fps=15):
    return Demo("clip", lambda: [(t / fps, image) for t, image in enumerate(images)])


def sliding(poses, side=40):
    """A patterned square before a plain wall, at each (x, y, degrees)."""
    pattern = cv2.resize(np.random.default_rng(0).integers(0, 255, (8, 8, 3), np.uint8), (side, side), interpolation=0)
    wall = np.tile(np.linspace(170, 220, 336).astype(np.uint8)[None, :, None], (224, 1, 3))
    for x, y, degrees in poses:
        matrix = cv2.getRotationMatrix2D((side / 2, side / 2), degrees, 1)
        matrix[:, 2] += x - side / 2, y - side / 2
        yield cv2.warpAffine(pattern, matrix, (336, 224), wall.copy(), borderMode=cv2.BORDER_TRANSPARENT)


@pytest.mark.parametrize(("seed", "demonstrator"), [(900_001, "hand"), (900_002, "hand"), (900_003, "sphere")])
def test_tracks_follow_the_food_and_not_the_demonstrator(seed, demonstrator):
    trial = Trial.draw(seed, Protocol(demonstrator))
    with Kitchen(trial.scene) as kitchen:
        assert_follows(extract_tracks(trial.film(kitchen)), trial)


@pytest.mark.parametrize(("seed", "moves", "person"), [(600_019, 2, False), (600_014, 1, True)])
def test_hard_demonstrations_are_split_timed_and_marked_hidden(seed, moves, person):
    demo = film(seed)
    assert (len(demo.moves), demo.person) == (moves, person)
    tracks = extract_tracks(Demo("hard", lambda: demo.frames))
    found = tracking.score(tracks, demo)
    assert found["right"]
    for number, move in enumerate(found["moves"]):
        assert move["on_object"] >= 0.9
        assert max(move["carried_error"], move["end_error"]) < 0.015
        assert max(abs(move["grasp_error"]), abs(move["release_error"])) <= 0.3
        visible = tracks.only(number).visible
        assert visible[0].all()
        assert not visible.all()
        assert visible[-1].mean() > 0.8


def test_a_plain_scene_needs_no_torch(filmed, tmp_path):
    write_video(tmp_path / "demo.mp4", (image for _, image in filmed[0].frames()), 15)
    script = "import sys; from trajskill_bringup.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, "extract", tmp_path / "demo.mp4", "--out", tmp_path], check=True)
    tracks = Tracks.load(tmp_path / "tracks.npz")
    assert (tracks.xy.dtype, tracks.visible.dtype, tracks.size, tracks.time[0]) == (np.float32, bool, (576, 384), 0)
    assert_follows(tracks, filmed[1])
    assert len(list(open_demo(tmp_path / "overlay.mp4").frames())) == len(tracks.time)


def test_a_hand_that_moves_nothing_is_refused(filmed):
    images = [image for _, image in filmed[0].frames()][:20]
    with pytest.raises(InputError, match="No object is moved"):
        extract_tracks(shown(images + images[::-1]))


def test_a_panning_camera_is_refused(filmed):
    _, image = next(iter(filmed[0].frames()))
    with pytest.raises(InputError, match="camera moves"):
        extract_tracks(shown([image[:, 3 * t : 3 * t + 440] for t in range(40)]))


def test_an_overlong_clip_is_refused_before_it_is_read():
    with pytest.raises(InputError, match="longer than 120 s"):
        extract_tracks(Demo("film", lambda: pytest.fail("it was read"), seconds=3600))


def test_tracks_turn_with_an_object_that_is_not_taken_for_camera_motion():
    tracks = extract_tracks(shown(list(sliding(np.linspace([60, 110, 0], [220, 110, -40], 40), side=56))))
    first, last = (
        xy @ [1, 1j] - centre for xy, centre in zip(tracks.xy[[0, -1]], (60 + 110j, 220 + 110j), strict=True)
    )
    assert np.abs(last - first * np.exp(1j * np.radians(40))).mean() < 8


def test_an_object_that_lies_free_in_between_is_moved_twice():
    a, b, c = [50, 60, 0], [170, 150, 0], [280, 70, 0]
    poses = np.vstack([[a] * 5, np.linspace(a, b, 20), [b] * 15, np.linspace(b, c, 20), [c] * 5])
    tracks = extract_tracks(shown(list(sliding(poses))))
    shifts = [np.diff(tracks.only(move).path()[[0, -1]], axis=0)[0] for move in range(tracks.moves)]
    assert np.array(shifts) == pytest.approx(np.array([[120, 90], [110, -80]]), abs=4)
    assert [*tracks.grasp, *tracks.release] == pytest.approx(np.array([5, 40, 24, 59]) / 15, abs=0.2)
    assert not tracks.only(1).visible[0].any()
    with pytest.raises(InputError, match="2 moves"):
        tracks.path()


def test_corrections_choose_a_move_and_keep_the_sources_pixels_and_times():
    demo = film(600_019)
    source, truth = Demo("two", lambda: demo.frames), demo.moves[1]
    start, split = np.argwhere(truth.mask).mean(axis=0)[::-1], (demo.moves[0].release + truth.grasp) / 2
    for selection in (Selection(objects=[start]), Selection(roi=(20, 30, 530, 340), start=split)):
        tracks = extract_tracks(source, selection=selection)
        assert (tracks.moves, tracks.size) == (1, (568, 376))
        assert tracks.time[0] == pytest.approx(selection.start, abs=0.07)
        assert tracks.path()[[0, -1]] == pytest.approx(start + truth.shift[[0, -1]], abs=15)
        assert tracks.grasp[0] == pytest.approx(truth.grasp, abs=0.4)
    assert extract_tracks(source, selection=Selection(end=split)).release == pytest.approx(
        [demo.moves[0].release], abs=0.3
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--object", "900,10"], "must lie between"),
        (["--roi", "300,0,100,100"], "must lie within"),
        (["--start", "2", "--end", "1"], "before --end"),
        (["--start", "50"], "only 0 usable frames"),
        (["--object", "300,20"], "Nothing moves away"),
        (["--raft-weights", "x.pth"], "--flow raft"),
    ],
)
def test_a_wrong_correction_exits_2(tmp_path, capsys, options, cause):
    write_video(tmp_path / "clip.mp4", sliding(np.linspace([60, 110, 0], [160, 110, 0], 10)), 15)
    assert main(["extract", str(tmp_path / "clip.mp4"), "--out", str(tmp_path / "out"), *options]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("name", ["can_onto_shelf.mp4", "pour_watering_can.mp4", "stack_wooden_blocks.mp4"])
def test_real_clips(real_clips, name):
    labels, tracks = (
        json.loads((real_clips / "labels.json").read_text())[name],
        extract_tracks(open_demo(real_clips / name)),
    )
    assert tracks.moves == len(labels)
    for move, label in enumerate(labels):
        errors = np.linalg.norm(tracks.only(move).path()[[0, -1]] - [label["start"], label["end"]], axis=1)
        assert errors.max() < 0.06 * np.hypot(*tracks.size)


def test_a_real_person_who_moves_nothing_is_refused(real_clips):
    with pytest.raises(InputError, match="No object is moved"):
        extract_tracks(open_demo(real_clips / "tin_onto_tray.mp4"), selection=Selection(end=1.6))


def test_the_backbone_is_dinov2_and_recomputes_only_what_changed(filmed):
    from transformers import Dinov2Model

    pictures = [picture for _, picture in filmed[0].frames()]
    first, later = (cv2.resize(pictures[t], (224, 154), interpolation=cv2.INTER_AREA) for t in (0, 30))
    model, ours = Dinov2Model.from_pretrained(backbone.MODEL), backbone.Backbone((16, 11))
    found = [ours(image) for image in (first, later, first)]
    for image, features, least in ((first, found[0], 0.99), (later, found[1], 0.85)):
        pixels = torch.tensor((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(2, 0, 1)
        exact = model(pixels[None]).last_hidden_state[0, 1:]
        assert torch.cosine_similarity(exact, torch.tensor(features).float()).mean() > least
    assert 0.5 < (found[1] == found[0]).all(axis=1).mean() < 1
    assert (found[2] == found[0]).all()


@pytest.mark.parametrize("scene", ["rubberwhale", "hydrangea"])
def test_dis_against_measured_flow(real_clips, scene):
    folder = real_clips.parent / "flow" / scene
    before, after = (cv2.imread(str(folder / f"frame{n}.png"), cv2.IMREAD_GRAYSCALE) for n in (10, 11))
    truth = cv2.readOpticalFlow(str(folder / "flow10.flo"))
    known = np.abs(truth).max(axis=-1) < 1e9
    for flow, most in ((DenseFlow(), 0.3), (DenseFlow(fast=True), 0.5)):
        assert np.linalg.norm((flow(before, after) - truth)[known], axis=-1).mean() < most


def test_raft_from_a_file_in_batches_of_any_size(tmp_path):
    models = pytest.importorskip("torchvision.models.optical_flow", reason="RAFT is an extra", exc_type=Exception)
    torch.save((model := models.raft_small().eval()).state_dict(), tmp_path / "raft.pth")
    raft, grey = (
        open_flow("raft", tmp_path / "raft.pth"),
        np.random.default_rng(0).integers(0, 255, (3, 128, 136), np.uint8),
    )
    pixels = torch.tensor(grey)[:, None].repeat(1, 3, 1, 1) / 127.5 - 1
    expected = model(pixels[1:2], pixels[2:])[-1][0].permute(1, 2, 0).detach().numpy()
    assert np.abs(raft.each(grey[:2], grey[1:])[1] - expected).mean() < 0.05 * np.abs(expected).mean()
    assert raft.each(grey[:1, :50, :131], grey[1:2, :50, :131])[0].shape == (50, 131, 2)
    (tmp_path / "raft.pth").write_text("not weights")
    with pytest.raises(InputError, match="Cannot load RAFT"):
        open_flow("raft", tmp_path / "raft.pth")


def test_tracks_keep_their_moves_through_a_file(tmp_path):
    xy = np.arange(24, dtype=np.float32).reshape(4, 3, 2)
    tracks = Tracks(xy, xy[..., 0] > 3, np.arange(4.0), np.array([0, 1, 1]), (40, 30), np.array([0.0, 2.0]))
    replace(tracks, depth=xy[..., 1], intrinsics=np.array([50, 50, 19.5, 14.5])).save(tmp_path / "tracks.npz")
    second = Tracks.load(tmp_path / "tracks.npz").only(1).resized((80, 60))
    assert (second.move.tolist(), second.grasp.tolist(), second.release.tolist()) == ([0, 0], [2], [3])
    assert second.intrinsics.tolist() == [100, 100, 39.5, 29.5]
    assert (second.depth == xy[:, 1:, 1]).all()
    with pytest.raises(InputError, match="no move 2"):
        tracks.only(2)
