import json

import cv2
import numpy as np
import pytest

from trajskill_bringup.cli import main
from trajskill_core.errors import InputError
from trajskill_core.files import write_video
from trajskill_core.tracks import Tracks
from trajskill_eval.trials import Protocol, Trial
from trajskill_perception.demos import Demo, open_demo
from trajskill_perception.extraction import extract_tracks
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.staging import path_rms


def assert_follows(tracks, trial):
    truth, tolerance = trial.scene.camera.project(trial.demonstration.path), 0.025 * np.hypot(*tracks.size)
    assert np.linalg.norm(tracks.path()[[0, -1]] - truth[[0, -1]], axis=1).max() < tolerance
    assert path_rms(tracks.path(), truth) < tolerance


@pytest.mark.parametrize(("seed", "demonstrator"), [(900_001, "hand"), (900_002, "hand"), (900_003, "sphere")])
def test_tracks_follow_the_food_and_not_the_demonstrator(seed, demonstrator):
    trial = Trial.draw(seed, Protocol(demonstrator))
    with Kitchen(trial.scene) as kitchen:
        assert_follows(extract_tracks(trial.film(kitchen)), trial)


@pytest.mark.parametrize("name", ["démo 1.mp4", "frames"])
def test_a_video_and_an_image_folder_give_the_same_move(filmed, tmp_path, name):
    demo, trial = filmed
    images, source = [image for _, image in demo.frames()], tmp_path / name
    if source.suffix:
        write_video(source, images, 15)
    else:
        source.mkdir()
        for index, image in enumerate(images):
            cv2.imwrite(str(source / f"{index}.jpg"), image[..., ::-1])
    assert main(["extract", str(source), "--out", str(tmp_path / "out")]) == 0
    tracks = Tracks.load(tmp_path / "out/tracks.npz")
    assert (tracks.xy.dtype, tracks.visible.dtype, tracks.size, tracks.time[0]) == (np.float32, bool, (576, 384), 0)
    assert_follows(tracks, trial)
    assert len(list(open_demo(tmp_path / "out/overlay.mp4").frames())) == len(tracks.time)


def test_a_hand_that_moves_nothing_is_refused(filmed):
    images = [image for _, image in filmed[0].frames()][:20]
    with pytest.raises(InputError, match="No object is moved"):
        extract_tracks(Demo("wave", lambda: [(t / 15, image) for t, image in enumerate(images + images[::-1])]))


def test_a_panning_camera_is_refused(filmed):
    _, image = next(iter(filmed[0].frames()))
    with pytest.raises(InputError, match="camera moves"):
        extract_tracks(Demo("pan", lambda: [(t / 15, image[:, 3 * t : 3 * t + 440]) for t in range(40)]))


def test_a_patterned_object_before_a_plain_wall_is_not_taken_for_camera_motion():
    rng = np.random.default_rng(0)
    pattern, frames = cv2.resize(rng.integers(0, 255, (8, 8, 3), np.uint8), (40, 40), interpolation=0), []
    wall = np.tile(np.linspace(170, 220, 288).astype(np.uint8)[None, :, None], (192, 1, 3))
    for t in range(40):
        frames.append((t / 15, image := wall.copy()))
        image[90:130, 30 + 4 * t : 70 + 4 * t] = pattern
    path = extract_tracks(Demo("slide", lambda: frames)).path()
    assert path[-1] - path[0] == pytest.approx([156, 0], abs=4)


@pytest.mark.parametrize("name", ["plant_into_pot.mp4", "mug_onto_coaster_marble.mp4"])
def test_real_clips(real_clips, name):
    (label,) = json.loads((real_clips / "labels.json").read_text())[name]
    tracks = extract_tracks(open_demo(real_clips / name))
    errors = np.linalg.norm(tracks.path()[[0, -1]] - [label["start"], label["end"]], axis=1)
    assert errors.max() < 0.06 * np.hypot(*tracks.size)
