"""A 3D VAE of what changes after a video's first frame. The decoder paints those changes over that frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trajskill_core.compute import Residual, to_image
from trajskill_generator.config import GROUP, STRIDE, GeneratorConfig


def _fold(frames: Tensor) -> Tensor:
    """(B GROUP, C, h, w) as (B, GROUP C, h, w), with channels last in memory."""
    return frames.unflatten(0, (-1, GROUP)).permute(0, 3, 4, 1, 2).flatten(3).permute(0, 3, 1, 2)


def _unfold(groups: Tensor) -> Tensor:
    return groups.permute(0, 2, 3, 1).unflatten(3, (GROUP, -1)).permute(0, 3, 1, 2, 4).flatten(0, 1).permute(0, 3, 1, 2)


class VideoVae(nn.Module):
    """Each 4 × 8 × 8 block of pixels becomes one latent cell. Fine layers see one frame at a time."""

    mean: Tensor
    scale: Tensor

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        fine, latent = config.vae_width, config.latent_channels
        middle, coarse = 2 * fine, 3 * fine
        self.shrink = nn.Sequential(nn.Conv2d(4, fine, 4, 4), Residual(fine), nn.Conv2d(fine, fine, 2, 2))
        self.encoder = nn.Sequential(
            nn.Conv2d(GROUP * fine, coarse, 1), Residual(coarse), nn.Conv2d(coarse, 2 * latent, 1)
        )
        self.backdrop, self.detail = nn.Conv2d(3, coarse, STRIDE, STRIDE), nn.Conv2d(3, fine, 4, 4)
        self.lift = nn.Conv2d(latent, coarse, 1)
        self.decoder = nn.Sequential(Residual(coarse), nn.Conv2d(coarse, GROUP * middle, 1))
        self.grow = nn.Sequential(
            Residual(middle), Residual(middle), nn.Conv2d(middle, 4 * fine, 1), nn.PixelShuffle(2)
        )
        self.brush = nn.Sequential(Residual(fine), Residual(fine), nn.Conv2d(fine, 4 * 16, 1), nn.PixelShuffle(4))
        self.register_buffer("mean", torch.zeros(latent, 1, 1))
        self.register_buffer("scale", torch.ones(()))

    def posterior(self, first: Tensor, later: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and log variance (B, C, h, w) for images (B, 3, H, W) and the four (4 B, 3, H, W) after each."""
        difference = later - first.repeat_interleave(GROUP, dim=0)
        changed = (difference.abs().amax(dim=1, keepdim=True) * 8 - 0.4).clamp(0, 1)
        frames = torch.cat([later * changed, changed], dim=1).contiguous(memory_format=torch.channels_last)
        mean, log_variance = self.encoder(_fold(self.shrink(frames))).float().chunk(2, dim=1)
        return mean, log_variance - 4

    def paint(self, first: Tensor, latent: Tensor) -> Tensor:
        """Four images (4 B, 3, H, W) for each first image and latent."""
        groups = self.decoder(self.backdrop(first) + self.lift(latent))
        layers = self.brush(self.grow(_unfold(groups)) + self.detail(first).repeat_interleave(GROUP, dim=0))
        colour, opacity = layers.float().split([3, 1], dim=1)
        return torch.lerp(first.repeat_interleave(GROUP, dim=0), colour, torch.sigmoid(3 * opacity))

    def encode(self, videos: Tensor) -> Tensor:
        """Normalised latents (B, K, C, h, w) of uint8 videos (B, 1 + 4 K, H, W, 3)."""
        first = to_image(videos[:, 0].repeat_interleave(videos.shape[1] // GROUP, dim=0))
        mean, _ = self.posterior(first, to_image(videos[:, 1:].flatten(0, 1)))
        return ((mean - self.mean) / self.scale).unflatten(0, (len(videos), -1))

    def decode(self, first: Tensor, latents: Tensor) -> Tensor:
        """Whole uint8 videos, from their uint8 first frames (B, H, W, 3) and their latents."""
        backdrop = to_image(first.repeat_interleave(latents.shape[1], dim=0))
        later = self.paint(backdrop, latents.flatten(0, 1) * self.scale + self.mean).permute(0, 2, 3, 1)
        later = functional.hardtanh(later).add_(1).mul_(127.5).round_().byte()
        return torch.cat([first[:, None], later.unflatten(0, (len(first), -1))], dim=1)
