"""What is trained on top of CogVideoX: LoRA, and our trajectory extractor, whose output starts at zero."""

from typing import Any

import torch
from peft import LoraConfig
from torch import Tensor, nn
from torch.nn import functional

from trajskill_core.camera import MODEL_SIZE
from trajskill_core.compute import constant, device, to_image
from trajskill_core.progress import Progress, ignore
from trajskill_generator.cogvideox.base import LENGTH, Base, precision
from trajskill_generator.conditioning import TrajectoryExtractor
from trajskill_generator.config import CogVideoXConfig
from trajskill_generator.dit import compiled
from trajskill_generator.sampling import sample


class Adapter(nn.Module):
    """Its state is the trained weights alone; the base is not one of its modules."""

    def __init__(self, config: CogVideoXConfig, base: Base | None = None) -> None:
        super().__init__()
        self.config, self.base = config, base or Base.load(config.base, config.offload)
        transformer, self.size = self.base.transformer, self.base.size
        targets = ["to_q", "to_k", "to_v", "to_out.0"]
        transformer.add_adapter(LoraConfig(r=config.rank, lora_alpha=config.rank, target_modules=targets))
        self.lora = nn.ParameterDict(
            {n.replace(".", "-"): w for n, w in transformer.named_parameters() if "lora_" in n}
        )
        patches, self.extractor = transformer.patch_embed.proj, TrajectoryExtractor(config.condition_channels)
        self.inject = nn.Conv2d(config.condition_channels, patches.out_channels, patches.kernel_size, patches.stride)
        for weight in self.inject.parameters():
            nn.init.zeros_(weight)
        self.float()
        self._added: Any = 0
        patches.register_forward_hook(lambda _module, _inputs, tokens: (tokens + self._added).to(tokens.dtype))

    def condition(self, first: Tensor, xy: Tensor, dense_flow: Tensor | None = None) -> Tensor:
        """From uint8 frames at full size, and tracks as the compact preset takes them. (B, K, D, h, w)."""
        finer = functional.interpolate(xy.flatten(2).mT, LENGTH, mode="linear", align_corners=True).mT.unflatten(
            2, (-1, 2)
        )
        features = self.extractor(
            to_image(first), (finer + 0.5) * constant(*self.size) / constant(*MODEL_SIZE) - 0.5, dense_flow
        )
        features = functional.pad(features, (0, 0, 0, 0, 0, 0, 1, 0))  # the first frame has a latent of its own
        return self.inject(features.flatten(0, 1)).unflatten(0, (len(xy), -1))

    def forward(self, noisy: Tensor, timestep: Tensor, first: Tensor, condition: Tensor | None, text: Tensor) -> Tensor:
        """Clean latents (B, K, C, h, w) from `noisy`, in the sampler's units, and the first frame's latent."""
        signal, noise = (one[timestep][:, None, None, None, None] for one in (self.base.signal, self.base.noise))
        noisy, self._added = noisy * (signal + noise), 0 if condition is None else condition.flatten(0, 1)
        inputs = torch.cat([noisy, functional.pad(first, (0, 0, 0, 0, 0, 0, 0, noisy.shape[1] - 1))], dim=2)
        with torch.autocast(device().type, precision(), enabled=device().type == "cuda"):
            velocity = self.base.transformer(
                inputs.to(precision()), text.to(precision()), timestep, image_rotary_emb=self.base.rotary
            )
        return signal * noisy - noise * velocity.sample.float()

    def level(self, timestep: Tensor) -> Tensor:
        return self.base.noise[timestep] / (self.base.signal + self.base.noise)[timestep]

    @torch.no_grad()
    def generate(
        self, first: Tensor, text: Tensor, xy: Tensor | None, seed: int, progress: Progress = ignore
    ) -> Tensor:
        """A uint8 video (LENGTH, H, W, 3) from one frame, and the features of no instruction and of the instruction."""
        base, config, generator = self.base, self.config, torch.Generator().manual_seed(seed)
        start, copies = base.encode(first[None], generator)[None], 1 + (config.guidance > 1)
        condition = (
            None if xy is None else self.to(device()).condition(first[None], xy[None]).repeat(copies, 1, 1, 1, 1)
        )
        base.scheduler.set_timesteps(config.steps, device())
        timesteps, shape = base.scheduler.timesteps, (1, 1 + LENGTH // 4, *start.shape[2:])
        noise = torch.randn(shape, generator=generator).to(device()) / (base.signal + base.noise)[timesteps[0]]

        def denoise(latents: Tensor, step: int) -> Tensor:
            both = [one.repeat_interleave(copies, 0) for one in (latents, timesteps[[step]], start)]
            clean = self(both[0], both[1], both[2], condition, text[-copies:])
            return torch.lerp(clean[:1], clean[-1:], config.guidance)

        with base.using(base.transformer), compiled(base.transformer):
            latents = sample(denoise, noise, self.level(timesteps), progress)
        return base.decode(latents[0])
