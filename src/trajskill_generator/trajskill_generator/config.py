"""The generator's two presets."""

from dataclasses import dataclass
from typing import Any

STRIDE, GROUP = 8, 4
"""Pixels and frames per latent cell, as in CogVideoX."""


@dataclass(frozen=True)
class GeneratorConfig:
    """The `compact` preset."""

    text_encoder: str = "google-t5/t5-small"  # a Hugging Face id or a folder
    text_width: int = 512
    text_tokens: int = 20
    latent_channels: int = 40
    vae_width: int = 48  # at a quarter of the picture's size; coarser layers are wider
    condition_channels: int = 96  # the trajectory extractor's output
    heads: int = 4
    head_width: int = 64
    layers: int = 7
    steps: int = 2  # of sampling
    guidance: float = 1.0  # above 1, each step is also taken without the instruction, and pushed away from that
    retouches: bool = False  # the decoded video is repainted around the tracks, if it sees any
    tracks: bool = True  # False trains the paper's text-only baseline, which is never shown any


@dataclass(frozen=True)
class CogVideoXConfig:
    """The `cogvideox` preset: the paper's size, as an adapter on pretrained image-to-video weights."""

    base: str = "zai-org/CogVideoX-5b-I2V"  # a Hugging Face id or a folder
    rank: int = 64  # of LoRA
    condition_channels: int = 128
    steps: int = 50
    guidance: float = 6.0
    offload: bool = True  # only one of T5, the transformer and the VAE is on the GPU at a time


def config_of(stored: dict[str, Any]) -> GeneratorConfig | CogVideoXConfig:
    return CogVideoXConfig(**stored) if "base" in stored else GeneratorConfig(**stored)
