"""Stands in for a demonstration: guesses a move's start and end from the instruction and the first frame."""

import numpy as np
import torch
from torch import Tensor, nn

from trajskill_core.arrays import Array
from trajskill_core.compute import Residual, cell_centres, mlp
from trajskill_core.timeline import carry_fractions
from trajskill_generator.config import STRIDE, GeneratorConfig

_WIDTH = 48
_LIFT_PX = 26


class TrackPrior(nn.Module):
    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.image = nn.Sequential(
            nn.AvgPool2d(2),
            nn.Conv2d(3, 24, 2, 2),
            nn.SiLU(),
            nn.Conv2d(24, _WIDTH, 4, 2, 1),
            Residual(_WIDTH),
            Residual(_WIDTH, dilation=2),
        )
        self.words = mlp(config.text_width, 96, 2 * _WIDTH)

    def forward(self, first: Tensor, text: Tensor) -> Tensor:
        """Logits (B, 2, h w) of the cells where the move starts and ends."""
        queries = (self.words(text) * text.any(dim=-1, keepdim=True)).sum(dim=1).unflatten(-1, (2, _WIDTH))
        return (queries @ self.image(first).flatten(2)).float() / _WIDTH**0.5

    def propose(self, first: Tensor, text: Tensor, seed: int) -> Array:
        """One track (FRAMES, 1, 2): an arc between a sampled start and end."""
        logits = self(first, text)[0]
        cells = cell_centres(first.shape[2] // STRIDE, first.shape[3] // STRIDE, STRIDE).flatten(0, 1)
        drawn = torch.multinomial((2 * logits).softmax(-1).cpu(), 1, generator=torch.Generator().manual_seed(seed))
        around = (cells - cells[drawn]).norm(dim=-1) < 2 * STRIDE
        weights = logits.masked_fill(~around, -torch.inf).softmax(-1)
        start, end = (weights[..., None] * cells).sum(dim=1).cpu().numpy()
        angle = np.pi * carry_fractions()[:, None]
        return (start + (end - start) * (1 - np.cos(angle)) / 2 - np.sin(angle) ** 0.7 * [0, _LIFT_PX])[:, None]
