"""The large preset, through the real loading path, on a toy checkpoint in the Hub's layout."""

import numpy as np
import pytest
import torch
import transformers
from diffusers import CogVideoXImageToVideoPipeline
from PIL import Image

from trajskill_bringup.train import train
from trajskill_core.checkpoint import SHIPPED
from trajskill_core.timeline import FRAMES
from trajskill_eval.cogvideox import measure, random_pipeline
from trajskill_generator.cogvideox.model import Adapter
from trajskill_generator.config import CogVideoXConfig
from trajskill_generator.drawing import drawn_tracks
from trajskill_generator.model import VideoGenerator
from trajskill_policy.model import Policy

FIRST = np.random.default_rng(0).integers(255, size=(32, 48, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    t5 = transformers.T5EncoderModel(transformers.T5Config(d_ff=8, num_layers=1, num_heads=1))
    random_pipeline(True, tokenizer, t5).save_pretrained(folder := tmp_path_factory.mktemp("base"))
    return str(folder)


def test_before_training_it_is_stock_diffusers(base):
    stock = CogVideoXImageToVideoPipeline.from_pretrained(base)
    options = {"num_inference_steps": 4, "max_sequence_length": 16, "output_type": "np"}
    theirs = stock(Image.fromarray(FIRST), "lift it", generator=torch.Generator().manual_seed(3), **options).frames[0]
    adapter = Adapter(CogVideoXConfig(base, rank=4, steps=4))
    ours = adapter.generate(torch.tensor(FIRST), adapter.base.embed(["", "lift it"]), 99 * torch.rand(FRAMES, 5, 2), 3)
    assert ours.shape == (49, 32, 48, 3)
    assert theirs.std() > 0.02
    assert np.abs(ours.numpy() - 255 * theirs).max() < 0.6


def test_it_trains_an_adapter_that_follows_tracks_and_deploys(base, data, tmp_path):
    settings = [f"generator.base={base}", "generator.rank=4", "generator.steps=2", "generator.condition_channels=16"]
    settings += [
        f"{stage}.{one}" for stage in ("dense", "sparse") for one in ("steps=2", "batch=2", "parts=2", "rate=1")
    ]
    train(data, tmp_path, settings=[*settings, "locator.steps=0", "adapt.steps=0"], init=SHIPPED, preset="cogvideox")
    assert (tmp_path / "generator.safetensors").stat().st_size < 200_000
    generator = VideoGenerator(tmp_path)
    assert all(weight.any() for weight in generator.network.lora.values())
    left, right = (
        generator.generate(FIRST, "", drawn_tracks(np.array([[24.0, 16], [x, 9]]), (48, 32))) for x in (2, 44)
    )
    assert (left != right).any()
    assert Policy(tmp_path).start(left)


def test_its_benchmark_runs():
    assert measure(toy=True)["times_faster"] > 0
