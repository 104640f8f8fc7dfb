"""Pretrained CogVideoX, frozen: its T5, its 3D VAE, its transformer and its noise schedule."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from diffusers import CogVideoXDDIMScheduler, CogVideoXImageToVideoPipeline
from diffusers.models.embeddings import get_3d_rotary_pos_embed
from torch import Tensor, nn

from trajskill_core.compute import device, to_image
from trajskill_core.errors import InputError
from trajskill_core.timeline import FRAMES
from trajskill_generator.config import GROUP, STRIDE

FINER = 3
"""Its frames to each of the policy's."""
LENGTH = FINER * (FRAMES - 1) + 1


def precision() -> torch.dtype:
    return torch.bfloat16 if device().type == "cuda" else torch.float32


class Base:
    def __init__(self, pipeline: Any, offload: bool) -> None:
        self._pipeline, self._offload, self.transformer, self.vae = (
            pipeline,
            offload,
            pipeline.transformer,
            pipeline.vae,
        )
        config = self.transformer.config
        if config.patch_size_t or config.in_channels != 2 * self.vae.config.latent_channels:
            raise InputError("generator.base must be an image-to-video model of CogVideoX 1.0, such as its 5b-I2V.")
        for part in filter(None, (self.transformer, self.vae, pipeline.text_encoder)):
            part.requires_grad_(False).eval()
        self.vae.enable_tiling()
        self.size = config.sample_width * STRIDE, config.sample_height * STRIDE
        self.scheduler = CogVideoXDDIMScheduler.from_config(pipeline.scheduler.config)
        alphas = self.scheduler.alphas_cumprod.to(device())
        self.signal, self.noise, self.rotary = alphas.sqrt().float(), (1 - alphas).sqrt().float(), None
        if config.use_rotary_positional_embeddings:
            grid = config.sample_height // config.patch_size, config.sample_width // config.patch_size
            self.rotary = get_3d_rotary_pos_embed(
                config.attention_head_dim, ((0, 0), grid), grid, 1 + LENGTH // GROUP, device=device()
            )

    @classmethod
    def load(cls, name: str, offload: bool) -> "Base":
        try:
            return cls(
                CogVideoXImageToVideoPipeline.from_pretrained(name, dtype=precision(), use_safetensors=True), offload
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load {name} ({str(error)[:200]}). Check generator.base and the network."
            ) from error

    @contextmanager
    def using(self, part: nn.Module) -> Iterator[Any]:
        try:
            yield part.to(device())
        finally:
            if self._offload:
                part.cpu()
                torch.cuda.empty_cache()

    @torch.no_grad()
    def embed(self, sentences: list[str]) -> Tensor:
        tokens = self.transformer.config.max_text_seq_length
        with self.using(self._pipeline.text_encoder):
            return self._pipeline.encode_prompt(sentences, None, False, max_sequence_length=tokens, device=device())[0]

    @torch.no_grad()
    def encode(self, video: Tensor, generator: torch.Generator) -> Tensor:
        """Latents (K, C, h, w) of one uint8 video (T, H, W, 3)."""
        with self.using(self.vae):
            posterior = self.vae.encode(
                to_image(video.to(device())).transpose(0, 1)[None].to(self.vae.dtype)
            ).latent_dist
            return posterior.sample(generator)[0].transpose(0, 1) * self.vae.config.scaling_factor

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        with self.using(self.vae):
            video = self.vae.decode((latents / self.vae.config.scaling_factor).transpose(0, 1)[None].to(self.vae.dtype))
        return ((video.sample[0].float().clamp(-1, 1) + 1) * 127.5).round().byte().permute(1, 2, 3, 0)
