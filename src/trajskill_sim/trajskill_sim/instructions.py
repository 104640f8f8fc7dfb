"""Sentences that describe a move, for training and evaluation."""

import numpy as np

from trajskill_sim.scene import Move

_VERBS = ("put {} in {}", "place {} into {}", "move {} to {}", "pick up {} and put it on {}", "{} goes in {}")
_SHORT = ("pick up {}", "take {}", "move {}")
_UNNAMED = ("do what I did", "repeat the demonstration", "put it there", "move the object", "copy me", "")


def describe(move: Move, rng: np.random.Generator, named: bool) -> str:
    """If `named`, the sentence names the food and usually the destination; otherwise neither."""
    if not named:
        return str(rng.choice(_UNNAMED))
    article = "the " if rng.random() < 0.8 else ""
    template = str(rng.choice(_VERBS if rng.random() < 0.85 else _SHORT))
    return template.format(article + move.food.kind.name, article + move.destination.kind.name)


def describe_fully(move: Move, rng: np.random.Generator) -> str:
    """A sentence that names both the food and the destination."""
    return str(rng.choice(_VERBS)).format(f"the {move.food.kind.name}", f"the {move.destination.kind.name}")
