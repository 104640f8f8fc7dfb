"""The retoucher's adversary. A pixel loss alone paints the mean of all plausible grippers, which is a blur."""

import torch
from torch import Tensor, nn
from torch.func import functional_call

from trajskill_core.compute import Residual
from trajskill_core.training import Named

_WEIGHT = 0.3
_GRAIN = 0.03  # added to both kinds of picture, so that a codec's noise gives neither away


class Critic(nn.Sequential):
    """Scores each patch of a picture from 0, painted, to 1, real. It is used in training only."""

    def __init__(self) -> None:
        super().__init__(
            nn.Conv2d(3, 32, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(32, 64, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(64, 128, 4, 2, 1),
            Residual(128),
            nn.LeakyReLU(0.2),
            nn.Conv2d(128, 1, 1),
        )

    def losses(self, painted: Tensor, true: Tensor) -> Named:
        """A least-squares GAN's two losses, each reaching one side's weights alone, so that they can be summed."""
        painted, true = (one + _GRAIN * torch.randn_like(one) for one in (painted, true))
        real, fake = self(torch.cat([true, painted.detach()])).float().chunk(2)
        frozen = {name: weight.detach() for name, weight in self.named_parameters()}
        fooled = functional_call(self, frozen, painted).float()
        return {
            "critic": ((real - 1).square() + fake.square()).mean(),
            "fooling": _WEIGHT * (fooled - 1).square().mean(),
        }
