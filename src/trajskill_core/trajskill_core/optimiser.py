"""Muon for weight matrices and convolutions, AdamW for the rest."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from trajskill_core.compute import device, has_bfloat16

_MOMENTUM, _DECAY = 0.9, 0.03


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps on (B, M, N), with the coefficients of Muon's authors."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    x = x.bfloat16() if has_bfloat16() else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


class Optimiser:
    """Not torch's Muon, which takes matrices one at a time and reads its rate on the host, outside a CUDA graph."""

    def __init__(self, model: nn.Module) -> None:
        self.rate = torch.zeros((), device=device())
        alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
        rest: list[Tensor] = []
        for weight in (weight for weight in model.parameters() if weight.requires_grad):
            is_matrix = weight.ndim > 1 and min(len(weight), weight[0].numel()) >= 16
            (alike[weight.shape] if is_matrix else rest).append(weight)
        self._groups = [(group, torch.zeros(len(group), *shape, device=device())) for shape, group in alike.items()]
        self._adam = torch.optim.AdamW(
            rest, self.rate, betas=(0.9, 0.98), weight_decay=0, fused=True, capturable=device().type == "cuda"
        )

    @torch.no_grad()
    def step(self) -> None:
        self._adam.step()
        for weights, momentum in self._groups:
            gradient = torch.stack([torch.zeros_like(w) if w.grad is None else w.grad for w in weights])
            update = _orthogonalise(gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM).flatten(2))
            update = (update * 0.2 * max(update.shape[1:]) ** 0.5).reshape(gradient.shape)  # as large as AdamW's
            torch._foreach_sub_(weights, (self.rate * (update + _DECAY * torch.stack(weights))).unbind())

    def tensors(self) -> dict[str, Tensor]:
        state = self._adam.state_dict()["state"]
        adam = {f"{index}/{key}": value for index, values in state.items() for key, value in values.items()}
        return adam | {f"muon/{index}": momentum for index, (_, momentum) in enumerate(self._groups)}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        adam = self._adam.state_dict()
        for path, value in tensors.items():
            owner, key = path.split("/")
            if owner == "muon":
                self._groups[int(key)][1].copy_(value)
            else:
                adam["state"].setdefault(int(owner), {})[key] = value
        self._adam.load_state_dict(adam)
        self._adam.param_groups[0]["lr"] = self.rate  # loading made a copy of it
