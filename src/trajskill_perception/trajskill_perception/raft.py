"""torchvision's RAFT, the paper's flow. It is an optional extra."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.nn import functional

from trajskill_core.arrays import Array
from trajskill_core.compute import device
from trajskill_core.errors import InputError

_STRIDE, _LEAST_SIDE = 8, 128


def architectures() -> ModuleType:
    try:
        from torchvision.models import optical_flow
    except (ImportError, RuntimeError) as error:  # the latter where it was built for another torch
        raise InputError(f"RAFT needs torchvision ({error}). Install trajskill[raft].") from error
    return optical_flow


class Raft:
    """Runs in batches, and in half precision on a GPU."""

    batch = 8

    def __init__(self, model: torch.nn.Module) -> None:
        self._model = model.eval().to(device())

    @classmethod
    def load(cls, weights: Path | None) -> "Raft":
        """RAFT-large with torchvision's weights, or either size from a file of tensors."""
        models = architectures()
        try:
            if weights is None:
                return cls(models.raft_large(weights="DEFAULT"))
            safe = weights.suffix == ".safetensors"
            state = load_file(weights) if safe else torch.load(weights, "cpu", weights_only=True)
            model = models.raft_large() if any("mask_predictor" in name for name in state) else models.raft_small()
            model.load_state_dict(state)
        except (OSError, RuntimeError, TypeError, EOFError, KeyError, pickle.PickleError, SafetensorError) as error:
            raise InputError(
                f"Cannot load RAFT's weights from {weights or 'download.pytorch.org'} ({type(error).__name__}). "
                "Give --raft-weights a state dict of torchvision's raft_large or raft_small."
            ) from error
        return cls(model)

    @torch.inference_mode()
    def each(self, before: Sequence[Array], after: Sequence[Array]) -> list[Array]:
        if not len(before):
            return []
        height, width = before[0].shape
        right, below = (max(_LEAST_SIDE - side, -side % _STRIDE) for side in (width, height))
        greys = (torch.from_numpy(np.stack(images)).to(device())[:, None] / 127.5 - 1 for images in (before, after))
        pair = [functional.pad(grey, (0, right, 0, below), "replicate").repeat(1, 3, 1, 1) for grey in greys]
        with torch.autocast(device().type, torch.float16, enabled=device().type == "cuda"):
            flows = self._model(*pair)[-1]
        return list(flows[..., :height, :width].permute(0, 2, 3, 1).float().contiguous().cpu().numpy())
