"""A 3D VAE of what changes after a video's first frame. The decoder paints those changes over that frame."""

import torch
from torch import Tensor, nn

from trajskill_core.compute import Residual
from trajskill_generator.config import GROUP, STRIDE, GeneratorConfig

_AREA = STRIDE * STRIDE


def to_patches(video: Tensor) -> Tensor:
    """uint8 (B, T, H, W, 3) as (B, H / 8, W / 8, T, 3, 64), from -1 to 1."""
    batch, frames, height, width, _ = video.shape
    blocks = video.reshape(batch, frames, height // STRIDE, STRIDE, width // STRIDE, STRIDE, 3)
    return blocks.permute(0, 2, 4, 1, 6, 3, 5).flatten(-2).float().div_(127.5).sub_(1)


def from_patches(patches: Tensor) -> Tensor:
    blocks = patches.add(1).mul_(127.5).round_().clamp_(0, 255).byte().unflatten(-1, (STRIDE, STRIDE))
    return blocks.permute(0, 3, 1, 5, 2, 6, 4).flatten(4, 5).flatten(2, 3)


class VideoVae(nn.Module):
    """Each 4 × 8 × 8 block of pixels becomes one latent cell."""

    mean: Tensor
    scale: Tensor

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        width, latent = config.vae_width, config.latent_channels
        self.encoder = nn.Sequential(
            nn.Conv2d(GROUP * 4 * _AREA, width, 1), Residual(width), Residual(width), nn.Conv2d(width, 2 * latent, 1)
        )
        self.backdrop = nn.Linear(3 * _AREA, 24)
        self.decoder = nn.Sequential(
            nn.Conv2d(latent + 24, width, 1),
            *(Residual(width) for _ in range(3)),
            nn.Conv2d(width, 2 * width, 1),
            nn.SiLU(),
            nn.Conv2d(2 * width, GROUP * 4 * _AREA, 1),
        )
        self.register_buffer("mean", torch.zeros(latent, 1, 1))
        self.register_buffer("scale", torch.ones(()))

    def posterior(self, first: Tensor, group: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and log variance (B, C, h, w) for patches of a first frame and of four later ones."""
        changed = ((group - first).abs_().amax(dim=-2, keepdim=True) * 8 - 0.4).clamp_(0, 1)
        blocks = torch.cat([group * changed, changed], dim=-2).flatten(-3).permute(0, 3, 1, 2)
        mean, log_variance = self.encoder(blocks).float().chunk(2, dim=1)
        return mean, log_variance - 4

    def paint(self, first: Tensor, latent: Tensor) -> Tensor:
        """The patches of four frames."""
        inputs = torch.cat([latent.permute(0, 2, 3, 1), self.backdrop(first.flatten(-3))], dim=-1)
        layers = self.decoder(inputs.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).unflatten(-1, (GROUP, 4, _AREA))
        colour, opacity = layers.float().split([3, 1], dim=-2)
        return first + torch.sigmoid(3 * opacity) * (colour - first)

    def encode(self, video: Tensor) -> Tensor:
        """Normalised latents (K, C, h, w) of a uint8 video (1 + 4 K, H, W, 3)."""
        mean, _ = self.posterior(to_patches(video[None, :1]), to_patches(video[1:].unflatten(0, (-1, GROUP))))
        return (mean - self.mean) / self.scale

    def decode(self, first: Tensor, latents: Tensor) -> Tensor:
        """The whole video, from its uint8 first frame (H, W, 3) and its latents."""
        backdrop = to_patches(first[None, None]).expand(len(latents), -1, -1, -1, -1, -1)
        later = from_patches(self.paint(backdrop, latents * self.scale + self.mean))
        return torch.cat([first[None], later.flatten(0, 1)])
