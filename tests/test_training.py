"""A tiny dataset, and the real architecture trained on it at toy size."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from trajskill_bringup.dataset import make_dataset
from trajskill_bringup.train import SCHEDULES, train
from trajskill_core import training
from trajskill_core.checkpoint import identify
from trajskill_core.clips import keyframes
from trajskill_core.episodes import COLOUR, Dataset
from trajskill_core.errors import InputError
from trajskill_core.robot import CLOSED
from trajskill_core.timeline import FRAMES, GRASPED, PLACED
from trajskill_generator.config import GeneratorConfig
from trajskill_generator.model import VideoGenerator

TINY = GeneratorConfig(latent_channels=4, vae_width=16, condition_channels=16, heads=1, head_width=16, layers=1)
BRIEF = {name: replace(schedule, steps=4, batch=2, save_seconds=0) for name, schedule in SCHEDULES.items()}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    make_dataset(root, 3, first_seed=900_100)
    return root


def test_the_dataset_is_lerobot_v3(data):
    info = json.loads((data / "meta/info.json").read_text())
    episodes = pd.read_parquet(data / "meta/episodes/chunk-000/file-000.parquet")
    frames = pd.concat(map(pd.read_parquet, sorted(data.glob("data/*/*.parquet"))))
    assert (info["codebase_version"], info["fps"], info["total_episodes"]) == ("v3.0", 10, 3)
    assert frames["index"].tolist() == list(range(info["total_frames"]))
    assert set(frames) == set(info["features"]) - {COLOUR}
    assert episodes["dataset_to_index"].tolist() == episodes["length"].cumsum().tolist()
    assert pd.read_parquet(data / "meta/tasks.parquet").index.name == "task"


def test_keyframes_hold_the_object_from_grasp_to_place(data):
    episode = Dataset(data).episode(0)
    closed = episode.state[keyframes(episode), CLOSED]
    assert closed.tolist() == [GRASPED <= frame <= PLACED for frame in range(FRAMES)]


def test_an_interrupted_dataset_resumes_to_the_same_episodes(data, tmp_path):
    root = shutil.copytree(data, tmp_path / "data")
    (root / "data/chunk-000/file-001.parquet").unlink()
    with pytest.raises(InputError, match="other settings"):
        make_dataset(root, 3, first_seed=5)
    make_dataset(root, 3, first_seed=900_100)
    assert np.array_equal(Dataset(root).episode(1).state, Dataset(data).episode(1).state)


def test_training_interrupted_in_every_stage_equals_an_unbroken_run(data, tmp_path, monkeypatch):
    train(data, tmp_path / "whole", config=TINY, schedules=BRIEF)
    save, interruptions = training.save_file, set()

    def save_or_die(tensors, path):
        if tensors["step"] == 3 and path.name not in interruptions:
            interruptions.add(path.name)
            raise KeyboardInterrupt
        save(tensors, path)

    monkeypatch.setattr(training, "save_file", save_or_die)
    for _ in BRIEF:
        with pytest.raises(KeyboardInterrupt):
            train(data, tmp_path / "broken", config=TINY, schedules=BRIEF)
    train(data, tmp_path / "broken", config=TINY, schedules=BRIEF)
    assert identify(tmp_path / "broken") == identify(tmp_path / "whole")

    with pytest.raises(InputError, match="other settings"):
        train(data, tmp_path / "broken", scale=2, config=TINY, schedules=BRIEF)

    first = Dataset(data).colour(0, [0])[0]
    video = VideoGenerator(tmp_path / "broken").generate(first, "put the lime in the pan", None)
    assert video.shape == (FRAMES, 128, 192, 3)
    assert np.array_equal(video[0], first)
