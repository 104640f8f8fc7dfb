"""DINOv2 patch features of a fixed camera's frames, recomputed only where the picture changed.

The network is written out here because that needs its keys and values kept between frames, which makes it several
times faster than a whole pass a frame.
"""

import os
from functools import cache

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from trajskill_core.arrays import Array
from trajskill_core.compute import device, fastest_precision
from trajskill_core.errors import InputError

MODEL = "facebook/dinov2-small"
PATCH, WIDTH = 14, 384
_LAYERS, _HEADS = 12, 6
_MEAN, _DEVIATION = np.array([[124, 116, 104], [58.4, 57.1, 57.4]], np.float32)
_STALE = 5.0  # mean difference, in levels, from the patch that a feature was computed on


@cache
def weights() -> dict[str, Tensor]:
    """Downloaded on first use, and read from the Hugging Face cache afterwards."""
    try:
        file = try_to_load_from_cache(MODEL, "model.safetensors")
        found = load_file(file if isinstance(file, str) else hf_hub_download(MODEL, "model.safetensors"))
    except Exception as error:  # of the hub, its HTTP client or safetensors
        raise InputError(
            f"Telling a person from an object takes {MODEL}, which is not on this machine and could not be "
            "downloaded. Run once with access to huggingface.co, or copy its cache here and set HF_HOME."
        ) from error
    return {name: value.to(device(), fastest_precision()) for name, value in found.items()}


def product(a: Array, b: Array) -> Array:
    """`a @ b` on torch's threads: NumPy's would go on spinning, and slow the next frame."""
    return (torch.from_numpy(a) @ torch.from_numpy(b)).numpy()


def share_cores() -> None:
    """Use half of them. Threads that wait for each other stall whenever one loses its core to another process."""
    torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) // 2))


class Backbone:
    """Call it with each frame in turn. `grid` is (columns, rows) of patches."""

    def __init__(self, grid: tuple[int, int]) -> None:
        self.grid, self._weights, count = grid, weights(), grid[0] * grid[1]
        learned = self._weights["embeddings.position_embeddings"][0]
        square = learned[1:].T.reshape(1, WIDTH, 37, 37).float()
        self._positions = functional.interpolate(square, grid[::-1], mode="bicubic")[0].flatten(1).T.to(learned)
        self._summary = self._weights["embeddings.cls_token"][0] + learned[:1]
        self._memory = learned.new_zeros(_LAYERS, 2, 1, _HEADS, count + 1, WIDTH // _HEADS)
        self._first: tuple[Array, Array, Tensor] | None = None

    def __call__(self, rgb: Array) -> Array:
        """Features (rows × columns, WIDTH) of a uint8 picture."""
        columns, rows = self.grid
        picture = cv2.resize(rgb, (columns * PATCH, rows * PATCH), interpolation=cv2.INTER_CUBIC)
        patches = picture.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3).reshape(rows * columns, -1)
        if self._first is None:
            self._patches = patches.astype(np.int16)
            self._features = self._encode(patches, np.arange(len(patches)))
            self._first = self._patches.copy(), self._features, self._memory.clone()
            return self._features
        first_patches, first_features, first_memory = self._first
        as_at_first = np.abs(patches - first_patches).mean(axis=1) < _STALE
        back = np.flatnonzero(as_at_first & (self._patches != first_patches).any(axis=1))
        stale = np.flatnonzero(~as_at_first & (np.abs(patches - self._patches).mean(axis=1) > _STALE))
        self._features = self._features.copy() if len(back) + len(stale) else self._features
        self._patches[back], self._features[back] = first_patches[back], first_features[back]
        self._memory[..., back + 1, :] = first_memory[..., back + 1, :]
        if len(stale):
            self._patches[stale], self._features[stale] = patches[stale], self._encode(patches[stale], stale)
        return self._features

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, self._weights[f"{name}.weight"].flatten(1), self._weights[f"{name}.bias"])

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, (WIDTH,), self._weights[f"{name}.weight"], self._weights[f"{name}.bias"], 1e-6)

    @torch.inference_mode()
    def _encode(self, patches: Array, indices: Array) -> Array:
        scaled = (patches.reshape(len(patches), 3, -1) - _MEAN[:, None]) / _DEVIATION[:, None]
        pixels, which = torch.from_numpy(scaled).flatten(1), torch.from_numpy(indices).to(device())
        embedded = self._linear(pixels.to(self._summary), "embeddings.patch_embeddings.projection")
        x, slots = torch.cat([self._summary, embedded + self._positions[which]]), functional.pad(which + 1, (1, 0))
        for index, (keys, values) in enumerate(self._memory):
            layer = f"encoder.layer.{index}"
            normal = self._norm(x, f"{layer}.norm1")
            query, keys[:, :, slots], values[:, :, slots] = (
                self._linear(normal, f"{layer}.attention.attention.{name}").view(1, len(x), _HEADS, -1).transpose(1, 2)
                for name in ("query", "key", "value")
            )
            mixed = functional.scaled_dot_product_attention(query, keys, values)[0].transpose(0, 1).flatten(1)
            attended = self._linear(mixed, f"{layer}.attention.output.dense")
            x = x.addcmul(attended, self._weights[f"{layer}.layer_scale1.lambda1"])
            hidden = functional.gelu(self._linear(self._norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1"))
            x = x.addcmul(self._linear(hidden, f"{layer}.mlp.fc2"), self._weights[f"{layer}.layer_scale2.lambda1"])
        return self._norm(x[1:], "layernorm").half().cpu().numpy()
