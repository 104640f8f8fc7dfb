"""What is trained for each simulator: the networks' sizes and each stage's schedule."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

from trajskill_core.errors import InputError
from trajskill_core.training import Schedule
from trajskill_generator.config import CogVideoXConfig, GeneratorConfig
from trajskill_policy.config import PolicyConfig


@dataclass(frozen=True)
class Recipe:
    generator: GeneratorConfig | CogVideoXConfig
    policy: PolicyConfig
    symmetric: bool  # the cell is its own mirror image
    unguided: bool  # every instruction settles its task, so the reader also learns videos made without tracks
    practice: int  # episodes of DAgger
    vae: Schedule
    dense: Schedule
    sparse: Schedule
    polish: Schedule
    retouch: Schedule
    prior: Schedule
    locator: Schedule
    controller: Schedule
    relocate: Schedule
    recontrol: Schedule
    reader: Schedule
    adapt: Schedule

    def scaled(self, scale: float) -> "Recipe":
        """With `scale` times the steps of every stage that has any."""
        if not 0 < scale < float("inf"):
            raise InputError(f"--scale must be above 0, not {scale}.")
        plans = {name: plan for name in STAGES if (plan := getattr(self, name)).steps}
        return replace(self, **{name: replace(p, steps=max(1, round(p.steps * scale))) for name, p in plans.items()})

    def on_cogvideox(self, config: CogVideoXConfig) -> "Recipe":
        """Its VAE is pretrained. One clip at a time fits 24 GB, so a batch has as many parts as clips."""
        dense, sparse = Schedule(500, 8, 1e-4, 600.0, 8), Schedule(2000, 8, 1e-4, 600.0, 8)
        skipped: dict[str, Any] = dict.fromkeys(["vae", "polish", "retouch", "prior"], _SKIPPED)
        return replace(self, generator=config, dense=dense, sparse=sparse, **skipped)

    def changed(self, settings: Sequence[str]) -> "Recipe":
        """With settings such as "sparse.steps=500"."""
        recipe = self
        for setting in settings:
            key, _, text = setting.partition("=")
            recipe = _set(recipe, key.strip().split("."), text.strip(), setting)
        return recipe


def _set(owner: Any, path: list[str], text: str, setting: str) -> Any:
    names = [field.name for field in fields(owner)] if is_dataclass(owner) else []
    if path[0] not in names:
        raise InputError(f"--set {setting}: there is no {path[0]!r} here. Choose from: {', '.join(names) or 'none'}.")
    old = getattr(owner, path[0])
    if path[1:] or is_dataclass(old):
        return replace(owner, **{path[0]: _set(old, path[1:] or [""], text, setting)})
    try:
        new: Any = text if isinstance(old, str) else json.loads(text.lower())
    except ValueError:
        new = None
    new = tuple(new) if isinstance(new, list) else float(new) if (type(old), type(new)) == (float, int) else new
    if type(new) is not type(old) or (isinstance(new, int | float) and not new >= 0):
        raise InputError(f"--set {setting}: give a value like {json.dumps(old)}.")
    return replace(owner, **{path[0]: new})


STAGES = [field.name for field in fields(Recipe) if field.type is Schedule]
POLICY_STAGES = STAGES[STAGES.index("locator") :]
_SKIPPED = Schedule(0, 1, 0.0)
_KITCHEN = Recipe(
    GeneratorConfig(retouches=True),
    PolicyConfig(),
    symmetric=True,
    unguided=False,
    practice=0,
    vae=Schedule(6000, 128, 2e-3),
    dense=Schedule(400, 128, 2e-3),
    sparse=Schedule(11000, 128, 2e-3),
    polish=Schedule(2500, 128, 1e-3),
    retouch=Schedule(20000, 64, 2e-3),
    prior=Schedule(3000, 128, 3e-3),
    locator=Schedule(8000, 256, 3e-3),
    controller=Schedule(12000, 2048, 3e-3),
    relocate=_SKIPPED,
    recontrol=_SKIPPED,
    reader=Schedule(3000, 64, 3e-3),
    adapt=Schedule(3000, 64, 2e-3),
)
TUNING = replace(
    _KITCHEN,
    vae=_SKIPPED,
    dense=_SKIPPED,
    sparse=Schedule(300, 12, 6e-4),
    polish=Schedule(200, 32, 5e-4),
    retouch=Schedule(400, 64, 1e-3),
    prior=_SKIPPED,
    locator=Schedule(800, 96, 1.5e-3),
    controller=_SKIPPED,
    reader=_SKIPPED,
    adapt=Schedule(600, 16, 1e-3),
)
"""From trained weights, sized for two cores. The controller never sees a picture, so it needs no tuning."""
RECIPES = {
    "kitchen": _KITCHEN,
    "metaworld": replace(
        _KITCHEN,
        policy=PolicyConfig(
            picture=(384, 256),
            depth=False,
            intents=50,
            still=(False, False, True),
            follows_path=False,
            shrink=1,
            reader_width=64,
            crop=48,
            locator_width=96,
            locator_layers=4,
            controller_width=384,
            controller_layers=3,
            chunk=1,
            jitter=(0.002, 0.002, 0.004),
        ),
        symmetric=False,
        unguided=True,
        practice=1312,
        vae=Schedule(4000, 128, 2e-3),
        sparse=Schedule(5000, 128, 2e-3),
        polish=Schedule(1500, 128, 1e-3),
        locator=Schedule(4000, 512, 3e-3),
        controller=Schedule(8000, 4096, 2e-3),
        relocate=Schedule(4000, 512, 2e-3),
        recontrol=Schedule(10000, 4096, 1.5e-3),
    ),
}
