"""A tiny dataset, and the real architecture trained on it at toy size."""

import copy
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from trajskill_bringup.datasets import make_dataset
from trajskill_bringup.recipes import RECIPES, STAGES
from trajskill_bringup.train import train
from trajskill_core import training
from trajskill_core.batches import Batch, Streamed
from trajskill_core.checkpoint import SHIPPED, identify
from trajskill_core.clips import keyframes
from trajskill_core.episodes import COLOUR, Dataset
from trajskill_core.errors import InputError
from trajskill_core.optimiser import Optimiser
from trajskill_core.robot import CLOSED
from trajskill_core.timeline import FRAMES, GRASPED, PLACED
from trajskill_generator.config import GeneratorConfig
from trajskill_generator.model import VideoGenerator
from trajskill_generator.text import load_text_encoder
from trajskill_policy.config import PolicyConfig
from trajskill_policy.model import Policy
from trajskill_policy.reference import reference_image

SIZES = "latent_channels=4 vae_width=8 condition_channels=16 heads=1 head_width=16 layers=1"
TINY = [f"generator.{size}" for size in SIZES.split()] + ["policy.controller_width=16", "policy.locator_width=16"]
TINY += [f"{stage}.{setting}" for stage in STAGES for setting in ("steps=4", "batch=2", "save_seconds=0")]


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
    train(data, tmp_path / "whole", settings=TINY)
    save, interruptions = training.save_file, set()

    def save_or_die(tensors, path):
        if tensors["step"] == 3 and path.name not in interruptions:
            interruptions.add(path.name)
            raise KeyboardInterrupt
        save(tensors, path)

    monkeypatch.setattr(training, "save_file", save_or_die)
    for _ in STAGES:
        with pytest.raises(KeyboardInterrupt):
            train(data, tmp_path / "broken", settings=TINY)
    train(data, tmp_path / "broken", settings=TINY)
    assert identify(tmp_path / "broken") == identify(tmp_path / "whole")

    with pytest.raises(InputError, match="other settings"):
        train(data, tmp_path / "broken", scale=2, settings=TINY)

    first = Dataset(data).colour(0, [0])[0]
    video = VideoGenerator(tmp_path / "broken").generate(first, "put the lime in the pan", None)
    assert video.shape == (FRAMES, 128, 192, 3)
    assert np.array_equal(video[0], first)


def test_metaworld_trains_with_practice_through_the_same_stages(tmp_path):
    make_dataset(tmp_path / "data", 2, 900_100, simulator="metaworld")
    train(tmp_path / "data", tmp_path / "out", settings=[*TINY, "practice=1"])
    practice = Dataset(tmp_path / "out/work/practice")
    assert (len(practice), practice.has_depth, practice.size) == (1, False, (384, 256))
    assert Policy(tmp_path / "out", ["sawyer"]).network.config.intents == 50


def test_two_processes_match_one_at_the_same_batch(data, tmp_path):
    settings = ["--stages", "vae", "controller", "--set", *TINY, "vae.parts=2", "controller.parts=2", "vae.rate=0.1"]
    command = ["-c", "from trajskill_bringup.cli import main; exit(main())", "train", data, *settings]
    place = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29611"}
    env = os.environ | place | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [{"RANK": rank, "LOCAL_RANK": rank} for rank in "01"]
    team = [subprocess.Popen([sys.executable, *command, "--out", tmp_path / "two"], env=env | rank) for rank in ranks]
    subprocess.run(
        [sys.executable, *command, "--out", tmp_path / "one"], env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True
    )
    assert [process.wait(120) for process in team] == [0, 0]
    for stage in ("vae", "controller"):
        one, two = (load_file(tmp_path / f"{run}/work/{stage}.safetensors") for run in ("one", "two"))
        assert all(torch.allclose(one[name], two[name], atol=1e-5) for name in one if name.startswith("model"))
    assert len(list((tmp_path / "two/logs/vae").iterdir())) == 1


def _tuned(data, out, *settings, init=SHIPPED):
    """The parts that differ after tuning with every stage off, but for `settings`."""
    train(data, out, settings=[*(f"{stage}.steps=0" for stage in STAGES), *settings], init=init)
    before, after = (load_file(folder / "generator.safetensors") for folder in (init, out))
    same = {name for name in before.keys() & after.keys() if torch.equal(before[name], after[name])}
    return {".".join(name.split(".")[:2]) for name in (before.keys() | after.keys()) - same}


def test_tuning_starts_from_the_shipped_weights_and_changes_only_its_stages(data, tmp_path):
    changed = _tuned(data, tmp_path, "polish.steps=2", "polish.batch=2")
    assert changed == {f"vae.{part}" for part in ("backdrop", "detail", "lift", "decoder", "grow", "brush")}
    assert identify(tmp_path)["policy"] == identify(SHIPPED)["policy"]
    assert (tmp_path / "samples/polish.mp4").exists()


def test_a_checkpoint_without_a_retoucher_opens_and_can_gain_one(data, tmp_path):
    bare, full, first = tmp_path / "bare", tmp_path / "full", Dataset(data).colour(0, [0])[0]
    lost = _tuned(data, bare, "generator.retouches=false")
    card = json.loads((bare / "generator.json").read_text())
    del card["config"]["retouches"]
    (bare / "generator.json").write_text(json.dumps(card))
    gained = _tuned(data, full, "generator.retouches=true", "retouch.steps=2", "retouch.batch=2", init=bare)
    assert lost == gained
    assert {name.split(".")[0] for name in gained} == {"retoucher"}
    before, after = (VideoGenerator(one).generate(first, "take the lime", None).astype(int) for one in (bare, full))
    assert 0 < np.abs(after - before).max() < 20
    lineage = json.loads((full / "generator.json").read_text())["init"]["generator"]
    assert lineage["init"]["sha256"].startswith(identify(SHIPPED)["generator"])


def test_held_out_episodes_are_never_drawn_for_training():
    assert set(Batch(4000).draw(100).tolist()) == set(range(95))
    assert set(Batch(400, validating=True).draw(100).tolist()) == set(range(95, 100))


def test_a_streamed_cache_is_indexed_as_a_resident_one():
    stack, index = np.arange(120).reshape(4, 5, 6), (torch.tensor([[3], [0]]), slice(1, 3), torch.tensor([5, 2]))
    assert torch.equal(Streamed(stack)[index], torch.from_numpy(stack)[index])


def test_a_hub_id_is_read_from_the_hubs_cache(tmp_path):
    repository = tmp_path / "models--lab--weights"
    shutil.copytree(SHIPPED, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    script = "from trajskill_core.checkpoint import *; print(identify(Path('hf:lab/weights')))"
    env = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True).strip() == str(identify(SHIPPED))


def test_settings_change_a_recipe():
    recipe = RECIPES["kitchen"].changed(["sparse.rate=1", " generator.tracks = False", "policy.jitter=[0.5]"])
    assert (recipe.sparse.rate, recipe.generator.tracks, recipe.policy.jitter) == (1.0, False, (0.5,))


@pytest.mark.parametrize(
    "setting", ["sparse", "sparse.stride=1", "sparse.steps=many", "sparse.steps=-1", "practice.x=1"]
)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(InputError, match=f"--set {setting}"):
        RECIPES["kitchen"].changed([setting])


def test_our_muon_is_torchs():
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Linear(20, 32), torch.nn.Linear(32, 16))
    theirs, inputs, start = copy.deepcopy(ours), torch.randn(64, 20), ours[0].weight.detach().clone()
    weights = [layer.weight for layer in theirs]
    reference = torch.optim.Muon(weights, 0.01, weight_decay=0.03, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    (optimiser := Optimiser(ours)).rate.fill_(0.01)
    for model, stepper in ((ours, optimiser), (theirs, reference)):
        for _ in range(2):
            model.zero_grad()
            model(inputs).square().mean().backward()
            stepper.step()
    assert (ours[0].weight - theirs[0].weight).norm() < 0.15 * (ours[0].weight - start).norm()


def test_kept_embeddings_stand_in_for_the_text_encoder(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAJSKILL_EMBEDDINGS", str(tmp_path))
    features = load_text_encoder(GeneratorConfig())("take the lime")
    (kept,) = tmp_path.iterdir()
    np.save(kept, 2 * features)
    assert np.array_equal(load_text_encoder(GeneratorConfig())("take the lime"), 2 * features)


def test_the_reference_image_keeps_order_unless_the_video_is_withheld():
    video = (10 * torch.arange(FRAMES, dtype=torch.uint8))[None, :, None, None, None].expand(1, FRAMES, 8, 8, 3)
    assert reference_image(video, PolicyConfig())[0, :, 0, 0, 0].tolist() == [0, 35, 55, 75, 95, 115, 135, 155]
    assert not reference_image(video, PolicyConfig(sees_video=False)).any()
