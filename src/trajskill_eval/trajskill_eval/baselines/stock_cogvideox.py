"""diffusers' own image-to-video pipeline, with a transformer and a VAE as small as the compact preset's."""

from collections.abc import Callable
from typing import Any

import torch
from diffusers import (
    AutoencoderKLCogVideoX,
    CogVideoXDDIMScheduler,
    CogVideoXImageToVideoPipeline,
    CogVideoXTransformer3DModel,
)

from trajskill_core.camera import MODEL_SIZE
from trajskill_core.compute import device, fastest_precision
from trajskill_core.timeline import FRAMES
from trajskill_generator.config import GeneratorConfig
from trajskill_generator.dit import transformer_sizes

_VAE = {"block_out_channels": (16, 32, 32, 32), "layers_per_block": 1, "norm_num_groups": 8}
"""As many weights as our VAE, 0.9 million. CogVideoX's own has 215 million."""


def small_pipeline(config: GeneratorConfig) -> Any:
    vae = AutoencoderKLCogVideoX(sample_height=MODEL_SIZE[1], sample_width=MODEL_SIZE[0], **_VAE)
    latent = vae.config.latent_channels
    sizes = transformer_sizes(config) | {"in_channels": 2 * latent, "out_channels": latent, "sample_frames": FRAMES}
    scheduler = CogVideoXDDIMScheduler(prediction_type="v_prediction", clip_sample=False)
    pipeline = CogVideoXImageToVideoPipeline(None, None, vae, CogVideoXTransformer3DModel(**sizes), scheduler)
    pipeline.set_progress_bar_config(disable=True)
    for part in (pipeline.transformer, vae):
        part.type(fastest_precision())
    return pipeline.to(device())


def one_video() -> Callable[[], Any]:
    """At our size, steps and precision, without guidance, tracks or T5."""
    pipeline = small_pipeline(config := GeneratorConfig())
    text = torch.randn(1, config.text_tokens, config.text_width).to(device(), fastest_precision())
    sampling = {"num_frames": FRAMES, "num_inference_steps": config.steps, "guidance_scale": 1.0, "output_type": "np"}
    return lambda: pipeline(torch.rand(1, 3, *MODEL_SIZE[::-1]), prompt_embeds=text, **sampling).frames[0]
