"""The kitchen around the work area: counter top, tiles, hob, sink and jars. Nothing here can be touched."""

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_sim.catalogue import Shape, Vector

WALL_X = -0.22
_COUNTERS = np.array([(0.84, 0.72, 0.56), (0.88, 0.87, 0.84), (0.66, 0.68, 0.68), (0.72, 0.6, 0.48), (0.74, 0.8, 0.78)])
_STEEL, _BLACK = (0.74, 0.76, 0.79), (0.08, 0.08, 0.09)


def _png(rgb: Array) -> bytes:
    return cv2.imencode(".png", (np.clip(rgb[..., ::-1], 0, 1) * 255).astype(np.uint8))[1].tobytes()


def textures(rng: np.random.Generator) -> dict[str, bytes]:
    def grain(rows: int, columns: int) -> Array:
        return cv2.resize(rng.normal(size=(rows, columns)), (128, 128), interpolation=cv2.INTER_CUBIC)[..., None]

    base = _COUNTERS[rng.integers(len(_COUNTERS))] + rng.uniform(-0.04, 0.04, 3)
    counter = base * (1 + 0.02 * grain(8, 8) + 0.022 * grain(rng.choice([8, 64]), 64))
    tile = np.full((16, 16, 3), 0.95)
    tile[1:, 1:] = rng.uniform(0.6, 0.9) + rng.uniform(-0.12, 0.12, 3)
    return {"counter.png": _png(counter), "tiles.png": _png(tile)}


def fittings(rng: np.random.Generator) -> list[Shape]:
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
