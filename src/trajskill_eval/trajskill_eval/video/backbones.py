"""The networks on whose features videos are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from trajskill_core.compute import autocast, constant, device, to_image
from trajskill_core.errors import InputError


@dataclass(frozen=True)
class Backbone:
    names: tuple[str, str]  # of the Fréchet and the kernel distance on it
    features: Callable[[Tensor], Tensor]  # (B, D) of uint8 videos (B, T, H, W, 3)


def i3d(path: Path) -> Backbone:
    """The Kinetics-400 logits of StyleGAN-V's TorchScript I3D. TorchScript is a program, so the user names it."""
    try:
        model = torch.jit.load(path, map_location=device()).eval()
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path} is not a TorchScript file. Give the path of i3d_torchscript.pt.") from error

    def features(videos: Tensor) -> Tensor:
        images = functional.interpolate(to_image(videos.flatten(0, 1)), (224, 224), mode="bilinear")
        clips = images.unflatten(0, videos.shape[:2]).transpose(1, 2).contiguous()
        return model(clips, rescale=False, resize=False, return_features=True)

    return Backbone(("FVD", "KVD"), features)


def dino(name: str) -> Backbone:
    """DINOv2's class token in every fourth frame: how it differs from the first frame's, and how much it varies.

    The first frame is given to the generator, so its own token would only dilute the distances.
    """
    import transformers

    try:
        model = transformers.Dinov2Model.from_pretrained(name, dtype=torch.float32).to(device()).eval()
    except OSError as error:
        raise InputError(f"Cannot load {name}. Run once with access to huggingface.co, or give a folder.") from error

    def features(videos: Tensor) -> Tensor:
        images = functional.interpolate(to_image(videos[:, ::4].flatten(0, 1)), (126, 196), mode="bilinear") / 2 + 0.5
        images = (images - constant(0.485, 0.456, 0.406)[:, None, None]) / constant(0.229, 0.224, 0.225)[:, None, None]
        with autocast():
            tokens = model(images).pooler_output.float().unflatten(0, (len(videos), -1))
        return torch.cat([tokens[:, 1:].mean(dim=1) - tokens[:, 0], tokens[:, 1:].std(dim=1)], dim=1)

    return Backbone(("FDD", "KDD"), features)
