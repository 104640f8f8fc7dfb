"""Stages a clip filmed anywhere: its path is fitted into the workspace, and a scene is built around it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from trajskill_core.arrays import Array, resample
from trajskill_core.errors import InputError
from trajskill_core.skills import Skill
from trajskill_core.tracks import Tracks
from trajskill_sim.catalogue import DESTINATIONS, FOODS, MAT, PUSHED
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.scene import Item, Scene, draw_camera, furnish

_FOOD, _DESTINATION = FOODS["brownie"], DESTINATIONS["plate"]
_PLANE_X = 0.52
_CHORD, _LEAST_CHORD = 0.36, 0.2
_HEIGHT, _SPAN, _FLAT = 0.18, 0.6, 0.03


@dataclass(frozen=True)
class Stage:
    scene: Scene
    path: Array  # (T, 3) the fitted path
    tracks: Tracks  # that path as the kitchen's camera sees it

    def skill(self, kitchen: Kitchen, instruction: str) -> Skill:
        """The staged move as a depth camera would have filmed it."""
        food, camera, stills = self.scene.move.food, self.scene.camera, []
        for place in (food.position, self.path[-1] + [0, 0, self.scene.move.destination.kind.floor]):
            kitchen.place(food, place, food.yaw)
            stills.append(kitchen.render())
        kitchen.reset()
        points = self.path[:, None] + np.array([(x, y, food.kind.rest) for x in (-0.01, 0.01) for y in (-0.01, 0.01)])
        depth = (points - camera.position) @ camera.base_from_camera[:3, 2]
        tracks = Tracks(camera.project(points), depth > 0, self.tracks.time, np.zeros(4, int), camera.size, depth=depth)
        return Skill(
            tracks, np.array([one.colour for one in stills]), np.array([one.depth_mm for one in stills]), instruction
        )


def fit_path(pixels: Array) -> Array:
    """One similarity transform of an image path (T, 2) into an upright plane across the counter.

    The ends come out level, left stays left, and the path's bulge points up.
    """
    points = (pixels - pixels[0]) @ [1, -1j]
    if abs(points[-1]) < 1:
        raise InputError("The object ends where it began, so there is nowhere to take it. Show one pick and place.")
    unit = points / points[-1]
    along, up = unit.real, unit.imag * np.sign(unit.imag.mean())
    scale = min(_CHORD, _HEIGHT / max(up.max(), 1e-6), _SPAN / np.ptp(along))
    if scale < _LEAST_CHORD:
        raise InputError("The object strays too far for how little it ends up moving. Show one direct pick and place.")
    y = scale * (along - (along.min() + along.max()) / 2) * (1 if points[-1].real >= 0 else -1)
    return np.column_stack([np.full(len(y), _PLANE_X), y, _FOOD.rest + scale * up])


def stage(tracks: Tracks, seed: int, can_push: bool = False) -> Stage:
    """A brownie at the path's start, a plate at its end, and bystanders clear of the way.

    For a robot that `can_push`, a path with next to no bulge is laid flat, between a tin and a mat.
    """
    path, rng = fit_path(tracks.path()), np.random.default_rng([seed, 4])
    if can_push and np.ptp(path[:, 2]) < _FLAT:
        path[:, 2] = PUSHED.rest
        tin, mat = Item.draw(PUSHED, path[0, :2], rng), Item.draw(MAT, path[-1, :2], rng)
        return _seen(Scene(seed, draw_camera(rng), (tin,), (mat,)), path, tracks)
    food, goal = Item.draw(_FOOD, path[0, :2], rng), Item.draw(_DESTINATION, path[-1, :2], rng)
    route = KDTree(resample(path, 50)[:, :2])
    while True:
        scene = furnish(seed, rng, food, goal)
        bystanders = [item for item in scene.loose if item is not food and item is not goal] if scene else []
        if scene and all(route.query(item.xy)[0] > item.kind.radius + 0.03 for item in bystanders):
            return _seen(scene, path, tracks)


def _seen(scene: Scene, path: Array, tracks: Tracks) -> Stage:
    xy = scene.camera.project(path)[:, None]
    return Stage(scene, path, Tracks(xy, np.ones(xy.shape[:2], bool), tracks.time, np.zeros(1, int), scene.camera.size))


def path_rms(a: Array, b: Array) -> float:
    """RMS distance from each 3D polyline to the other, evenly along its length; the larger of the two."""
    a, b = resample(a, 400), resample(b, 400)
    return float(max(np.sqrt(np.mean(KDTree(to).query(start)[0] ** 2)) for start, to in ((a, b), (b, a))))
