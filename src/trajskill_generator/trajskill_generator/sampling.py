"""The one sampler. A noise level runs from 0 to 1, and noisy latents are (1 - level) clean + level noise."""

from collections.abc import Callable

from torch import Tensor

from trajskill_core.progress import Progress, ignore


def sample(
    denoise: Callable[[Tensor, int], Tensor], latents: Tensor, levels: Tensor, progress: Progress = ignore
) -> Tensor:
    """Euler steps down `levels` to 0, which is DDIM in these units. `denoise` guesses the clean latents at a step."""
    for step, (level, following) in enumerate(zip(levels, [*levels[1:], 0], strict=True)):
        progress(step / len(levels))
        clean = denoise(latents, step)
        latents = clean + (latents - clean) * following / level
    return latents
