"""Sizes of the generator. The defaults are the `compact` preset."""

from dataclasses import dataclass

STRIDE, GROUP = 8, 4
"""Pixels and frames per latent cell, as in CogVideoX."""


@dataclass(frozen=True)
class GeneratorConfig:
    text_encoder: str = "google-t5/t5-small"  # a Hugging Face id or a folder
    text_width: int = 512
    text_tokens: int = 20
    latent_channels: int = 40
    vae_width: int = 48  # at a quarter of the picture's size; coarser layers are wider
    condition_channels: int = 96  # the trajectory extractor's output
    heads: int = 4
    head_width: int = 64
    layers: int = 7
    steps: int = 4  # of sampling
    tracks: bool = True  # False trains the paper's text-only baseline, which is never shown any
