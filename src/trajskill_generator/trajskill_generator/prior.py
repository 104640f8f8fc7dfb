"""Stands in for a demonstration: guesses a move's path from the instruction and the first frame."""

import torch
from torch import Tensor, nn

from trajskill_core.compute import Residual, cell_centres, full_precision, mlp, peak_weights
from trajskill_core.timeline import FRAMES, GRASPED, PLACED
from trajskill_generator.config import STRIDE, GeneratorConfig

_WIDTH = 48
_SCALE = 32.0


class TrackPrior(nn.Module):
    """Chooses a start, then an end given that start, then the path between them."""

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 32, 4, 4), nn.SiLU(), nn.Conv2d(32, _WIDTH, 4, 2, 1))
        self.words, self.place = mlp(config.text_width, 96, _WIDTH), nn.Linear(2, _WIDTH)
        self.body = nn.Sequential(Residual(_WIDTH), Residual(_WIDTH, 2), Residual(_WIDTH, 4))
        self.start, self.end = mlp(_WIDTH, _WIDTH, 1), mlp(2 * _WIDTH + 2, 96, 1)
        self.bend = mlp(2 * _WIDTH + 4, 128, 128, 2 * (PLACED - GRASPED - 1))

    def forward(self, first: Tensor, text: Tensor, ends: Tensor | None = None, seed: int = 0) -> tuple[Tensor, Tensor]:
        """Logits (B, 2, h w) of the start's and the end's cell, and one track (B, FRAMES, 1, 2).

        Training gives the true `ends` (B, 2, 2); otherwise they are sampled.
        """
        image = self.stem(first)
        grid = cell_centres(image.shape[2], image.shape[3], STRIDE)
        words = (self.words(text) * text.any(dim=-1, keepdim=True)).sum(dim=1) / 4
        image = image + words[..., None, None] + self.place(grid / _SCALE - 2).permute(2, 0, 1)
        features, cells = self.body(image).float().flatten(2).mT, grid.flatten(0, 1)
        generator = torch.Generator().manual_seed(seed)

        def choose(logits: Tensor, which: int) -> tuple[Tensor, Tensor]:
            if ends is None:
                drawn = torch.multinomial((2 * logits).softmax(-1).cpu(), 1, generator=generator)[:, 0]
                point = peak_weights(logits, cells, 2 * STRIDE, drawn) @ cells
            else:
                point = ends[:, which]
            nearness = (-(cells - point[:, None]).square().sum(-1) / STRIDE**2).softmax(-1)
            return point, (nearness[:, None] @ features)[:, 0]

        with full_precision():
            start_logits = self.start(features)[..., 0]
            start, at_start = choose(start_logits, 0)
            given = [features, at_start[:, None].expand_as(features), (cells - start[:, None]) / _SCALE]
            end_logits = self.end(torch.cat(given, dim=-1))[..., 0]
            end, at_end = choose(end_logits, 1)
            bend = self.bend(torch.cat([at_start, at_end, start / _SCALE - 2, (end - start) / _SCALE], dim=-1))
            bend = nn.functional.pad(bend.unflatten(1, (-1, 2)) * _SCALE, (0, 0, GRASPED + 1, FRAMES - PLACED))
            along = ((torch.arange(FRAMES, device=first.device) - GRASPED) / (PLACED - GRASPED)).clamp(0, 1)
            track = torch.lerp(start[:, None], end[:, None], along[:, None]) + bend
        return torch.stack([start_logits, end_logits], dim=1), track[:, :, None]
