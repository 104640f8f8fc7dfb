"""Sizes of the generator. The defaults are the `compact` preset."""

from dataclasses import dataclass

STRIDE, GROUP = 8, 4
"""Pixels and frames per latent cell, as in CogVideoX."""


@dataclass(frozen=True)
class GeneratorConfig:
    text_encoder: str = "google-t5/t5-small"  # a Hugging Face id or a folder
    text_width: int = 512
    text_tokens: int = 20
    latent_channels: int = 24
    vae_width: int = 128
    condition_channels: int = 72  # the trajectory extractor's output
    heads: int = 3
    head_width: int = 64
    layers: int = 4
    steps: int = 2  # of sampling
