"""The kitchen around the work area: counter top, tiles, hob, sink and jars. Nothing here can be touched."""

from dataclasses import dataclass

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_sim.catalogue import Shape, Vector

WALL_X, HEADLIGHT = -0.22, 0.22
_COUNTERS = np.array([(0.84, 0.72, 0.56), (0.88, 0.87, 0.84), (0.66, 0.68, 0.68), (0.72, 0.6, 0.48), (0.74, 0.8, 0.78)])
_STEEL, _BLACK = (0.74, 0.76, 0.79), (0.08, 0.08, 0.09)


def _png(rgb: Array) -> bytes:
    return cv2.imencode(".png", (np.clip(rgb[..., ::-1], 0, 1) * 255).astype(np.uint8))[1].tobytes()


def _patterned(world: int) -> Array:
    """A counter top of planks, checks, veins or speckles, in any colour."""
    rng = np.random.default_rng([world, 11])
    x, y = np.meshgrid(*[np.linspace(0, 1, 256)] * 2)
    cloud, grain = (cv2.resize(rng.normal(size=(n, n)), (256, 256), interpolation=cv2.INTER_CUBIC) for n in (12, 128))
    checks = np.sign(np.sin(70 * x) * np.sin(140 * y))
    patterns = [np.sin(200 * x + 3 * cloud), checks, 2 * np.exp(-8 * cloud**2) - 1, grain]
    base = rng.uniform(0.3, 0.8) + rng.uniform(-0.14, 0.14, 3)
    return base * (1 + patterns[rng.integers(4)][..., None] * (rng.uniform(0.06, 0.16) + rng.uniform(-0.03, 0.03, 3)))


def _textures(rng: np.random.Generator, world: int | None) -> dict[str, bytes]:
    def grain(rows: int, columns: int) -> Array:
        return cv2.resize(rng.normal(size=(rows, columns)), (128, 128), interpolation=cv2.INTER_CUBIC)[..., None]

    base = _COUNTERS[rng.integers(len(_COUNTERS))] + rng.uniform(-0.04, 0.04, 3)
    counter = base * (1 + 0.02 * grain(8, 8) + 0.022 * grain(rng.choice([8, 64]), 64))
    tile = np.full((16, 16, 3), 0.95)
    tile[1:, 1:] = rng.uniform(0.6, 0.9) + rng.uniform(-0.12, 0.12, 3)
    return {"counter.png": _png(counter if world is None else _patterned(world)), "tiles.png": _png(tile)}


def _fittings(rng: np.random.Generator) -> list[Shape]:
    side = rng.choice([-1, 1])

    def part(kind: str, size: Vector, x: float, y: float, z: float, colour: Vector, pitch: float = 0) -> Shape:
        return Shape(kind, size, (x, side * y, z), (0, pitch, 0), colour, solid=False)

    hob, sink, pot = rng.uniform(0.47, 0.55), -rng.uniform(0.47, 0.55), tuple(rng.uniform(0.2, 0.8, 3))
    shapes = [part("box", (0.16, 0.2, 0.003), -0.02, hob, 0.003, _BLACK)]
    for x in (-0.09, 0.06):
        shapes += [part("cylinder", (0.058, 0.001), x, hob + y, 0.007, (0.3, 0.29, 0.3)) for y in (-0.1, 0.1)]
    shapes += [
        part("cylinder", (0.066, 0.036), -0.09, hob + 0.1, 0.044, pot),
        part("cylinder", (0.069, 0.003), -0.09, hob + 0.1, 0.083, _STEEL),
        part("cylinder", (0.01, 0.008), -0.09, hob + 0.1, 0.094, _BLACK),
        part("box", (0.15, 0.19, 0.002), 0, sink, 0.002, _STEEL),
        part("box", (0.125, 0.165, 0.001), 0.005, sink, 0.004, (0.45, 0.48, 0.52)),
        part("cylinder", (0.02, 0.001), 0, sink, 0.005, _BLACK),
        part("cylinder", (0.012, 0.06), -0.17, sink, 0.06, _STEEL),
        part("cylinder", (0.01, 0.065), -0.115, sink, 0.12, _STEEL, pitch=np.pi / 2),
    ]
    for y in (-0.26, -0.18, 0.23):
        height = rng.uniform(0.03, 0.05)
        shapes.append(part("cylinder", (0.03, height), -0.17, y, height, tuple(rng.uniform(0.3, 0.9, 3))))
        shapes.append(part("cylinder", (0.031, 0.005), -0.17, y, 2 * height, (0.5, 0.36, 0.2)))
    return shapes


@dataclass(frozen=True)
class Decor:
    ambient: Array
    sun_direction: Array
    sun: Array
    fittings: list[Shape]
    textures: dict[str, bytes]  # PNG files by name

    @classmethod
    def draw(cls, seed: int, world: int | None) -> "Decor":
        rng = np.random.default_rng([seed, 1])
        warmth = 1 + rng.uniform(-0.06, 0.06) * np.array([1, 0, -1])
        ambient, direction = rng.uniform(0.33, 0.45) * warmth, np.append(rng.uniform([-0.6, -0.7], [0.2, 0.7]), -1)
        return cls(ambient, direction, rng.uniform(0.35, 0.55) * warmth, _fittings(rng), _textures(rng, world))
