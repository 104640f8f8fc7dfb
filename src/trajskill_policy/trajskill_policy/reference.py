"""The reference image, a generated video aggregated over time, and the network that reads a plan from it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from trajskill_core.camera import MODEL_SIZE
from trajskill_core.compute import Residual, cell_centres, full_precision, mlp, peak_weights
from trajskill_core.timeline import GRASPED
from trajskill_policy import geometry
from trajskill_policy.config import PolicyConfig
from trajskill_policy.waypoints import LAYERS, WaypointLifter

CELL = 8


def in_windows(frames: Tensor) -> Tensor:
    """The means (B, LAYERS, ...) of consecutive pairs of frames, from the grasp to the release."""
    return frames[:, GRASPED - 1 :].unflatten(1, (LAYERS, 2)).mean(dim=2)


def reference_image(videos: Tensor, config: PolicyConfig) -> Tensor:
    """uint8 (B, 1 + LAYERS, h, w, 3) from uint8 videos: the first frame, then one time-coded layer per window."""
    frames = (videos if config.sees_video else videos[:, :1].expand_as(videos)).float()
    layers = torch.cat([frames[:, :1], in_windows(frames)], dim=1)
    blocks = layers.unflatten(3, (-1, config.shrink)).unflatten(2, (-1, config.shrink))
    return blocks.mean(dim=(3, 5)).round().byte()


class Sightings(NamedTuple):
    points: Tensor  # (B, N, 3) in the base frame
    pixels: Tensor  # (B, N, 2)
    log_weights: Tensor  # (B, N, h w) of the cells


class Reading(NamedTuple):
    intent: Tensor  # (B, intents) logits
    landmarks: Sightings  # as they lie in the first frame
    waypoints: Sightings | None  # the tool in each layer


def _elect(votes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Pixels (B, N, 2) from votes (B, N, h w, 3), with the cells' weights and log weights."""
    cells = cell_centres(MODEL_SIZE[1] // CELL, MODEL_SIZE[0] // CELL, CELL).flatten(0, 1)
    weights = peak_weights(votes[..., 0], cells, 26)
    return (weights[..., None] * (cells + CELL * votes[..., 1:3])).sum(dim=2), weights, votes[..., 0].log_softmax(-1)


class Reader(nn.Module):
    """Reads the video's kind of task, where its landmarks are and, if it is to be followed, the tool's path."""

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        width, patch = config.reader_width, CELL // config.shrink // 2

        def stem(channels: int, out: int) -> nn.Sequential:
            return nn.Sequential(nn.Conv2d(channels, 32, patch, patch), nn.SiLU(), nn.Conv2d(32, out, 2, 2))

        self.layer = nn.Sequential(stem(6, width), *(Residual(width, reach) for reach in (1, 2, 3)), nn.SiLU())
        self.scene, self.merge, self.place = stem(3, width), nn.Conv2d(LAYERS * width, width, 1), nn.Linear(2, width)
        self.near = nn.Sequential(Residual(width), Residual(width, 2))
        self.whole = mlp(2 * width, 2 * width, width + config.intents)
        self.far = nn.Sequential(*(Residual(width, reach) for reach in (4, 2, 1)), nn.SiLU())
        self.landmark_votes = nn.Conv2d(width, 4 * config.landmarks, 1)
        self.tool_votes = nn.Conv2d(width, 3, 1) if config.follows_path else None
        self.lifter = WaypointLifter(width) if config.follows_path else None

    def forward(self, reference: Tensor, camera: Tensor) -> Reading:
        """From reference images and camera vectors (B, 16)."""
        first, layers = (reference / 127.5 - 1).split([1, LAYERS], dim=1)
        each = self.layer(torch.cat([layers, 2 * (layers - first)], dim=-1).flatten(0, 1).permute(0, 3, 1, 2))
        place = self.place(cell_centres(each.shape[2], each.shape[3], CELL) / 48 - 1.5).permute(2, 0, 1)
        merged = self.merge(each.unflatten(0, (-1, LAYERS)).flatten(1, 2))
        scene = self.near(self.scene(first[:, 0].permute(0, 3, 1, 2)) + merged + place)
        whole = self.whole(torch.cat([scene.amax(dim=(2, 3)), scene.mean(dim=(2, 3))], dim=1))
        gist, intent = whole.tensor_split([scene.shape[1]], dim=1)
        votes = self.landmark_votes(self.far(scene + gist[..., None, None])).float()
        votes = votes.flatten(2).unflatten(1, (-1, 4)).mT
        with full_precision():
            pixels, weights, log_weights = _elect(votes)
            depth = 1 + 0.3 * (weights * votes[..., 3]).sum(dim=2, keepdim=True)
            landmarks = Sightings(geometry.lift(pixels.detach(), depth, camera), pixels, log_weights)
            return Reading(intent.float(), landmarks, self._waypoints(each.float(), camera))

    def _waypoints(self, features: Tensor, camera: Tensor) -> Sightings | None:
        if self.tool_votes is None or self.lifter is None:
            return None
        votes, cells = (one.flatten(2).mT.unflatten(0, (-1, LAYERS)) for one in (self.tool_votes(features), features))
        pixels, weights, log_weights = _elect(votes)
        looks = torch.cat([(weights.detach()[..., None] * cells).sum(dim=2), cells.amax(dim=2)], dim=-1)
        return Sightings(self.lifter(pixels.detach(), looks, camera), pixels, log_weights)
