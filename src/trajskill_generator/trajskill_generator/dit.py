"""The diffusion transformer: diffusers' CogVideoX, trained by flow matching to predict clean latents."""

import torch
from diffusers import CogVideoXTransformer3DModel
from torch import Tensor, nn

from trajskill_core.camera import MODEL_SIZE
from trajskill_core.progress import Progress, ignore
from trajskill_core.timeline import FRAMES
from trajskill_generator.conditioning import TrajectoryExtractor
from trajskill_generator.config import GROUP, STRIDE, GeneratorConfig

LEAST_NOISE = 0.25
"""Sampling's last step starts above this noise level, so training spends nothing below it."""


class Dit(nn.Module):
    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.channels = config.latent_channels
        self.extractor = TrajectoryExtractor(config)
        self.transformer: nn.Module = CogVideoXTransformer3DModel(
            num_attention_heads=config.heads,
            attention_head_dim=config.head_width,
            num_layers=config.layers,
            in_channels=config.latent_channels + config.condition_channels,
            out_channels=config.latent_channels,
            time_embed_dim=8,
            activation_fn="gelu",
            text_embed_dim=config.text_width,
            max_text_seq_length=config.text_tokens,
            sample_width=MODEL_SIZE[0] // STRIDE,
            sample_height=MODEL_SIZE[1] // STRIDE,
            sample_frames=FRAMES - GROUP,  # the first frame is given, so it has no latent
            spatial_interpolation_scale=1.0,
        )

    def forward(self, noisy: Tensor, level: Tensor, condition: Tensor, text: Tensor) -> Tensor:
        """Clean latents (B, K, C, h, w) from `noisy` = (1 - level) clean + level noise."""
        t = level[:, None, None, None, None]
        # The best linear guess: zero at pure noise, which then cannot distract the network.
        guess = noisy * (1 - t) / ((1 - t) ** 2 + t**2)
        inputs = torch.cat([guess.to(condition.dtype), condition], dim=2)
        return self.transformer(inputs, text, 1000 * level, return_dict=False)[0].float() + guess * (1 - t)

    def sample(self, condition: Tensor, text: Tensor, steps: int, seed: int, progress: Progress = ignore) -> Tensor:
        """Euler steps from noise to clean latents."""
        shape = (*condition.shape[:2], self.channels, *condition.shape[3:])
        latents = torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(condition.device)
        levels = torch.linspace(1, 0, steps + 1, device=condition.device)
        for step in range(steps):
            progress(step / steps)
            clean = self(latents, levels[step].expand(len(latents)), condition, text)
            latents = clean + (latents - clean) * levels[step + 1] / levels[step]
        return latents
