"""Demonstrations made hard to follow, with their exact truth: for measuring the extractor, never for training.

The hand has a bulge that hides much of the food, the pace is up to twice the usual, and the camera drifts,
changes its exposure and adds noise. Some have a second move, and some a person swaying in view throughout.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_sim.demonstrators import FPS, Demonstration
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.rendering import Capsule
from trajskill_sim.scene import Item, Move, draw_scene

_UP = np.array([0.0, 0.0, 1.0])
_MARGIN = 4  # pixels cut from each side, within which the camera drifts


@dataclass(frozen=True)
class TrueMove:
    mask: Array  # (H, W) the food in the first frame
    shift: Array  # (T, 2) pixels that it has moved by
    grasp: float  # seconds
    release: float


@dataclass(frozen=True)
class HardDemo:
    frames: list[tuple[float, Array]]
    moves: list[TrueMove]
    person: bool  # whether one is in view throughout


def _bystander(demonstration: Demonstration, side: int, seconds: float) -> list[Capsule]:
    """A swaying body behind the counter, with a hand wandering over it."""
    assert demonstration.hand
    skin, sleeve = demonstration.hand.skin, demonstration.hand.sleeve
    hip = np.array([0.1, side * (0.5 + 0.04 * np.sin(1.1 * seconds)), -0.1])
    neck = hip + np.array([0.04 * np.sin(0.7 * seconds), 0.05 * np.sin(1.7 * seconds), 0.4])
    wrist = hip + np.array([0.2 + 0.04 * np.sin(1.3 * seconds), 0.06 * np.cos(0.9 * seconds), 0.14])
    elbow = (neck + wrist) / 2 + [0, side * 0.16, -0.03]
    return [
        Capsule(hip, neck - 0.08 * _UP, 0.13, sleeve),
        Capsule(neck + 0.14 * _UP, neck + 0.18 * _UP, 0.08, skin),
        Capsule(neck + np.array([0, side * 0.12, -0.03]), elbow, 0.045, sleeve),
        Capsule(elbow, wrist, 0.032, skin),
        *(
            Capsule(wrist, wrist + np.array([0.09, spread, -0.02]), 0.01, skin)
            for spread in (-0.04, -0.013, 0.013, 0.04)
        ),
    ]


def _mitt(demonstration: Demonstration, hand: list[Capsule]) -> Capsule:
    """A ball of flesh over the fingers, on the camera's side of the food."""
    assert demonstration.hand
    centre = (hand[2].end + hand[14].end) / 2 + [0.008, 0, 0.016]
    return Capsule(
        centre, centre + 0.02 * _UP, 0.9 * demonstration.move.food.kind.rest + 0.008, demonstration.hand.skin
    )


def _silhouette(kitchen: Kitchen, food: Item) -> Array:
    before = kitchen.render().depth_mm
    kitchen.place(food, food.position - _UP)
    mask = kitchen.render().depth_mm != before
    kitchen.place(food, food.position, food.yaw)
    return mask


def film(seed: int) -> HardDemo:
    scene, rng = draw_scene(seed), np.random.default_rng([seed, 7])
    moves = [scene.move, Move(scene.foods[1], scene.destinations[1])][: 1 + (rng.random() < 0.25)]
    shown = [Demonstration(scene, move) for move in moves]
    side, pace = int(rng.choice([0, -1, 1], p=[0.7, 0.15, 0.15])), rng.uniform(1, 2)
    script = [(number, index) for number, one in enumerate(shown) for index in range(len(one))]
    kept = np.arange(0, len(script), pace).astype(int)
    progress = np.linspace(0, 1, len(kept))[:, None]
    drift = rng.uniform(-3, 3, 2) * np.sin(rng.uniform(1, 4, 2) * progress)
    exposure = 1 + rng.uniform(-0.1, 0.1) * np.sin(rng.uniform(1, 6) * progress[:, 0])
    size = (scene.camera.size[0] - 2 * _MARGIN, scene.camera.size[1] - 2 * _MARGIN)
    noise = rng.normal(0, rng.uniform(1, 4), (size[1] + 64, size[0], 3)).astype(np.int16)
    frames, places = [], []
    with Kitchen(scene) as kitchen:
        masks = [_silhouette(kitchen, move.food)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] for move in moves]
        for row, (number, index) in enumerate(script[at] for at in kept):
            one, seconds = shown[number], row / FPS
            kitchen.place(one.move.food, one.food[index], one.move.food.yaw)
            body = one.capsules(index)
            body += [_mitt(one, body), *(_bystander(shown[0], side, seconds) if side else [])]
            image = cv2.warpAffine(kitchen.render(body).colour, np.c_[np.eye(2), drift[row] - _MARGIN], size)
            grain = noise[rng.integers(64) :][: size[1]]
            frames.append((seconds, cv2.addWeighted(image, exposure[row], grain, 1, 0, dtype=cv2.CV_8U)))
            places.append([kitchen.pose(move.food)[0] for move in moves])
    xy = scene.camera.project(np.array(places)) + drift[:, None]
    offsets = np.cumsum([0, *map(len, shown)])
    truth = [
        TrueMove(masks[n], xy[:, n] - xy[0, n], *((offsets[n] + np.array([one.grasp, one.release])) / pace / FPS))
        for n, one in enumerate(shown)
    ]
    return HardDemo(frames, truth, bool(side))
