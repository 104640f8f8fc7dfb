"""Repaints a decoded video where it matters most: around the moving object, and where that object was.

Latents are too coarse for fingers. In a window that follows the tracks, gripper and object hardly move, so a small
network can draw them sharply, and can take the object's own pixels from the first frame.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from trajskill_core.batches import Bank, window_pixels
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.compute import Residual, cell_centres, constant, mlp, to_image
from trajskill_core.timeline import FRAMES, GRASPED
from trajskill_generator.config import GeneratorConfig

SIDE = 48
ANCHOR = ((SIDE - 1) / 2, 29.5)
"""Where in its window the tracked point lies: low, since the gripper is above it."""
_FEATHER = 4
_VIEWS, _VECTORS = 7, 8
_WIDTHS = (48, 64, 96)  # at a half, a quarter and an eighth of the window's size


class Windows(NamedTuple):
    """What is known of each window. Every x changes sign in a mirror."""

    corner: Tensor  # (B, 2)
    views: Tensor  # (B, SIDE, SIDE, 3 V) uint8
    vectors: Tensor  # (B, K, 2)
    moment: Tensor  # (B,): the frame, plus FRAMES if the window follows the object


def pictures(videos: Bank, clip: Tensor, frame: Tensor, corner: Tensor) -> Tensor:
    """uint8 (B, SIDE, SIDE, 3), cut from videos."""
    rows, columns = window_pixels(corner, (SIDE, SIDE), MODEL_SIZE)
    return videos[clip[:, None, None], frame[:, None, None], rows, columns]


def windows(videos: Bank, clip: Tensor, frame: Tensor, path: Tensor, following: Tensor) -> Windows:
    """One window of a decoded video for each `clip`: on its `path` (B, FRAMES, 2) if `following`, else at its start."""
    first, each = torch.zeros_like(frame), torch.arange(len(clip), device=clip.device)[:, None]
    before, after = frame - 1, (frame + 1).clamp(max=FRAMES - 1)
    # The frame, its background, the object untouched, what it hid, its grasp, and the two neighbouring frames.
    shown = torch.stack([frame, first, first, first + FRAMES - 1, first + GRASPED, before, after], dim=1)
    placed = torch.stack([frame, frame, first, first, first + GRASPED, before, after], dim=1)
    anchors = path[each, placed * following[:, None]]
    corners = (anchors - constant(*ANCHOR)).round().long()
    views = pictures(videos, clip.repeat_interleave(_VIEWS), shown.flatten(), corners.flatten(0, 1))

    now, middle = path[each, frame[:, None]], (constant(*MODEL_SIZE) - 1) / 2
    places = torch.stack([anchors[:, 0], path[:, 0], path[:, -1]], dim=1) - middle
    steps = path[each, torch.stack([first, before, after], dim=1)] - now
    roundings = (anchors - corners - constant(*ANCHOR))[:, :3:2]
    vectors = torch.cat([places / 32, (steps / 16).tanh() * 2, 3 * roundings], dim=1)
    views = views.unflatten(0, (-1, _VIEWS)).permute(0, 2, 3, 1, 4).flatten(3)
    return Windows(corners[:, 0], views, vectors, frame + FRAMES * following)


class Retoucher(nn.Module):
    """A U-Net whose every level is told the window's place, its moment and the instruction."""

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        fine, middle, coarse = _WIDTHS
        self.words, self.moment = nn.Linear(config.text_width, 32), nn.Embedding(2 * FRAMES, 16)
        self.context = mlp(32 + 16 + 2 * _VECTORS, 64, 2 * sum(_WIDTHS))
        self.layout = nn.Parameter(0.1 * torch.randn(SIDE // 2, SIDE // 2, fine))
        self.shrink = nn.ModuleList(
            nn.Conv2d(*pair, 2, 2) for pair in ((3 * _VIEWS, fine), (fine, middle), (middle, coarse))
        )
        self.down = nn.ModuleList([Residual(fine), Residual(middle), Residual(coarse, 2)])
        self.up = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(depth)), nn.Conv2d(width, 4 * finer, 1), nn.PixelShuffle(2))
            for width, depth, finer in ((coarse, 1, middle), (middle, 2, fine), (fine, 2, 5))
        )
        for weight in self.get_submodule("up.2.2").parameters():  # untrained, it leaves a video nearly as it is
            nn.init.zeros_(weight)

    def forward(self, seen: Windows, text: Tensor) -> Tensor:
        """The windows' images (B, 3, SIDE, SIDE), which fade into the decoded frame at their edges."""
        given = torch.cat([self.words(text.sum(dim=1) / 4), self.moment(seen.moment), seen.vectors.flatten(1)], dim=1)
        contexts = self.context(given)[..., None, None].split([2 * width for width in _WIDTHS], dim=1)
        features = views = to_image(seen.views)
        levels: list[Tensor] = []
        for shrink, block, context in zip(self.shrink, self.down, contexts, strict=True):
            features, (gain, bias) = shrink(features), context.chunk(2, dim=1)
            if not levels:
                features = features + self.layout.to(features.dtype).permute(2, 0, 1)
            levels.append(features := block(torch.addcmul(bias, features, 1 + gain)))
        features = torch.zeros_like(features)
        for grow in self.up:
            features = grow(levels.pop() + features)
        correction, shares = features.float().split([3, 2], dim=1)
        decoded, background, carried = views[:, :9].chunk(3, dim=1)
        shares = torch.sigmoid(3 * shares - 4)
        painted = (decoded + correction / 2).lerp(background, shares[:, :1]).lerp(carried, shares[:, 1:])
        inside = (SIDE / 2 - (cell_centres(SIDE, SIDE, 1) - (SIDE - 1) / 2).abs()).amin(dim=-1)
        return decoded.lerp(painted, (inside / _FEATHER).clamp(max=1))

    def retouch(self, videos: Tensor, path: Tensor, text: Tensor) -> None:
        """Repaint decoded uint8 videos (B, FRAMES, H, W, 3) in place, given their paths (B, FRAMES, 2)."""
        for following, start in ((False, GRASPED + 1), (True, 1)):
            clips, frames = (torch.arange(*span, device=path.device) for span in ((len(path),), (start, FRAMES)))
            clip, frame = torch.cartesian_prod(clips, frames).T
            seen = windows(videos, clip, frame, path[clip], torch.full_like(clip, following))
            painted = functional.hardtanh(self(seen, text[clip])).add_(1).mul_(127.5).round_().byte()
            pixels = seen.corner[:, None, None] + cell_centres(SIDE, SIDE, 1).long()
            inside = ((pixels >= 0) & (pixels < constant(*MODEL_SIZE))).all(dim=-1)
            which, (x, y) = inside.nonzero()[:, 0], pixels[inside].T
            videos[clip[which], frame[which], y, x] = painted.permute(0, 2, 3, 1)[inside]
