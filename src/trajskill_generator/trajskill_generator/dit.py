"""The diffusion transformer: diffusers' CogVideoX, trained by flow matching to predict clean latents."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from trajskill_core.camera import MODEL_SIZE
from trajskill_core.compute import device
from trajskill_core.importing import without_collecting
from trajskill_core.progress import Progress, ignore
from trajskill_core.timeline import FRAMES
from trajskill_generator.conditioning import TrajectoryExtractor
from trajskill_generator.config import GROUP, STRIDE, GeneratorConfig
from trajskill_generator.sampling import sample

with without_collecting():
    from diffusers import CogVideoXTransformer3DModel

_LAST_TIME = 0.25
"""No step starts later: training spends little on such faint noise, and the result would be grainy."""


def noise_level(time: Tensor) -> Tensor:
    """From 0 to 1 as `time` is, lingering near pure noise, where the arm's pose is decided."""
    return 3 * time / (1 + 2 * time)


@contextmanager
def compiled(transformer: Any) -> Iterator[None]:
    """On a GPU, fuses the layers' small operations while in use. They are alike, so one is compiled for all."""
    parts = [*transformer.transformer_blocks] if device().type == "cuda" else []
    for part in parts:
        part.forward = torch.compile(part.forward, dynamic=False)
    try:
        yield
    finally:
        for part in parts:
            del part.forward


def transformer_sizes(config: GeneratorConfig) -> dict[str, Any]:
    return {
        "num_attention_heads": config.heads,
        "attention_head_dim": config.head_width,
        "num_layers": config.layers,
        "in_channels": config.latent_channels + config.condition_channels,
        "out_channels": config.latent_channels,
        "time_embed_dim": 8,
        "activation_fn": "gelu",
        "text_embed_dim": config.text_width,
        "max_text_seq_length": config.text_tokens,
        "sample_width": MODEL_SIZE[0] // STRIDE,
        "sample_height": MODEL_SIZE[1] // STRIDE,
        "sample_frames": FRAMES - GROUP,  # the first frame is given, so it has no latent
        "spatial_interpolation_scale": 1.0,
    }


class Dit(nn.Module):
    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.channels, self._sees_tracks = config.latent_channels, config.tracks
        self.extractor = TrajectoryExtractor(config.condition_channels)
        self.transformer: Any = CogVideoXTransformer3DModel(**transformer_sizes(config))

    def condition(self, first: Tensor, xy: Tensor, dense_flow: Tensor | None = None) -> Tensor:
        return self.extractor(first, xy, dense_flow) if self._sees_tracks else self.extractor(first, 0 * xy)

    def forward(self, noisy: Tensor, level: Tensor, condition: Tensor, text: Tensor) -> Tensor:
        """Clean latents (B, K, C, h, w) from `noisy` = (1 - level) clean + level noise."""
        t = level[:, None, None, None, None]
        # The best linear guess: zero at pure noise, which then cannot distract the network.
        guess = noisy * (1 - t) / ((1 - t) ** 2 + t**2)
        inputs = torch.cat([guess.to(condition.dtype), condition], dim=2)
        return self.transformer(inputs, text, 1000 * level, return_dict=False)[0].float() + guess * (1 - t)

    def sample(
        self,
        condition: Tensor,
        text: Tensor,
        config: GeneratorConfig,
        seed: int,
        progress: Progress = ignore,
        silence: Tensor | None = None,
    ) -> Tensor:
        """Euler steps from noise to clean latents. Guidance takes `silence`, the features of no instruction."""
        shape = (*condition.shape[:2], self.channels, *condition.shape[3:])
        latents = torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(condition.device)
        levels = noise_level(torch.linspace(1, max(1 / config.steps, _LAST_TIME), config.steps, device=device()))
        if silence is not None:
            condition, text = condition.repeat(2, 1, 1, 1, 1), torch.cat([silence.expand_as(text), text])

        def denoise(noisy: Tensor, step: int) -> Tensor:
            clean = self(
                noisy.repeat(len(text) // len(noisy), 1, 1, 1, 1), levels[step].expand(len(text)), condition, text
            )
            return clean if silence is None else clean[: len(noisy)].lerp(clean[len(noisy) :], config.guidance)

        return sample(denoise, latents, levels, progress)
