"""`trajskill eval cogvideox`: the large preset's speed and memory, on random weights, which change neither."""

import time
from collections.abc import Callable
from typing import Any

import torch
from diffusers import (
    AutoencoderKLCogVideoX,
    CogVideoXDDIMScheduler,
    CogVideoXImageToVideoPipeline,
    CogVideoXTransformer3DModel,
)

from trajskill_core.batches import normal, uniform
from trajskill_core.compute import autocast, device
from trajskill_core.optimiser import Optimiser
from trajskill_core.timeline import FRAMES
from trajskill_generator.cogvideox.base import LENGTH, Base, precision
from trajskill_generator.cogvideox.model import Adapter
from trajskill_generator.cogvideox.training import diffusion_loss
from trajskill_generator.config import GROUP, CogVideoXConfig
from trajskill_generator.dit import compiled

_TOY = {"num_attention_heads": 2, "attention_head_dim": 16, "num_layers": 1, "time_embed_dim": 8, "text_embed_dim": 512}
_TOY |= {"sample_width": 6, "sample_height": 4, "max_text_seq_length": 16}
_TOY_VAE = {"block_out_channels": (8, 8, 8, 8), "layers_per_block": 1, "norm_num_groups": 2}


def random_pipeline(toy: bool, tokenizer: Any = None, text_encoder: Any = None) -> Any:
    """CogVideoX-5b-I2V's architecture, or a toy of it."""
    sizes = _TOY if toy else {"num_attention_heads": 48, "num_layers": 42}
    positions = {"use_rotary_positional_embeddings": True, "use_learned_positional_embeddings": True}
    transformer = CogVideoXTransformer3DModel(in_channels=32, **sizes, **positions).to(precision())
    vae = AutoencoderKLCogVideoX(scaling_factor=0.7, **(_TOY_VAE if toy else {})).to(precision())
    noise = {"rescale_betas_zero_snr": True, "snr_shift_scale": 1.0, "timestep_spacing": "trailing"}
    scheduler = CogVideoXDDIMScheduler(prediction_type="v_prediction", clip_sample=False, **noise)
    return CogVideoXImageToVideoPipeline(tokenizer, text_encoder, vae, transformer, scheduler)


def _measure(work: Callable[[], object], repeats: int) -> tuple[float, float | None]:
    """The seconds of the last repeat, and the GPU's peak GiB."""
    gpu = device().type == "cuda"
    if gpu:
        torch.cuda.reset_peak_memory_stats()
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        torch.get_device_module(device()).synchronize()
    return round(time.perf_counter() - started, 4), round(torch.cuda.max_memory_reserved() / 2**30, 1) if gpu else None


def measure(toy: bool) -> dict[str, Any]:
    """A step is one guided pair of passes. T5 is left out: it is off the GPU while the rest runs."""
    with device():  # 5 billion random numbers would take a CPU a minute
        base = Base(random_pipeline(toy), offload=True)
    config, transformer = base.transformer.config, base.transformer
    latents = normal(2, 1 + LENGTH // GROUP, config.out_channels, config.sample_height, config.sample_width)
    text, timestep = (
        normal(2, config.max_text_seq_length, config.text_embed_dim).to(precision()),
        torch.full([2], 500, device=device()),
    )
    first, xy = (255 * uniform(*base.size[::-1], 3)).byte(), 100 * uniform(1, FRAMES, 8, 2)
    inputs = latents.repeat(1, 1, 2, 1, 1).to(precision())
    with torch.no_grad(), base.using(transformer):
        stock, _ = _measure(lambda: transformer(inputs, text, timestep, image_rotary_emb=base.rotary), 3)
    adapter = Adapter(CogVideoXConfig(steps=2, rank=4 if toy else CogVideoXConfig.rank), base).to(device())
    with torch.no_grad(), base.using(transformer), compiled(transformer):
        condition = adapter.condition(first[None], xy).repeat(2, 1, 1, 1, 1)
        ours, _ = _measure(lambda: adapter(latents, timestep, latents[:, :1], condition, text), 3)
    _, generating = _measure(lambda: adapter.generate(first, text, xy[0], 0), 1)

    def learn() -> None:
        with autocast():
            loss = diffusion_loss(adapter, latents[:1], latents[:1, :1], adapter.condition(first[None], xy), text[:1])
        loss.backward()
        optimiser.step()

    transformer.enable_gradient_checkpointing()
    with base.using(transformer), compiled(transformer):
        optimiser = Optimiser(adapter.to(device()))
        learning, training = _measure(learn, 2)
    seconds = {
        "stock_step_s": stock,
        "step_s": ours,
        "times_faster": round(stock / ours, 2),
        "training_clip_s": learning,
    }
    return {"device": str(device()), "toy": toy, **seconds, "generation_gib": generating, "training_gib": training}
