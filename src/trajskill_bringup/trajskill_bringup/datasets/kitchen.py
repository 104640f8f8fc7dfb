"""Expert episodes in the kitchen, with the delays and mishaps of a real cell."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from trajskill_bringup.datasets import RETRY_STRIDE, Source
from trajskill_core import franka
from trajskill_core.arrays import Array, resample, turned
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.episode_writer import write_episode
from trajskill_core.episodes import Episode, Rig
from trajskill_core.errors import TaskError
from trajskill_core.robot import CLOSE, RATE_HZ, TOOL, Observation
from trajskill_policy.execution import execute
from trajskill_sim.catalogue import SPOT
from trajskill_sim.expert import RELEASE_HEIGHT, expert_action, grasp_pose
from trajskill_sim.instructions import describe, describe_fully
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.layouts import side_by_side
from trajskill_sim.paths import draw_path
from trajskill_sim.referee import Referee
from trajskill_sim.robot import SimulatedRobot
from trajskill_sim.scene import AREA_MAX, AREA_MIN, Item, Move, Scene, draw_scene, is_free
from trajskill_sim.worlds import World

_POINTS = 8


class Rehearsal:
    """One expert attempt. It records the expert's action but executes a disturbed one, to show recoveries."""

    def __init__(self, kitchen: Kitchen, move: Move, rng: np.random.Generator, calm: bool = False) -> None:
        self.kitchen, self.move, self.rng = kitchen, move, rng
        path = draw_path(kitchen.scene, move, rng, scatter=0.008)
        path[:, 2] += np.linspace(0, RELEASE_HEIGHT, len(path))
        self.path = resample(path, 160)
        self.referee = Referee(kitchen, move)
        kind = move.food.kind
        self._points = rng.uniform(-1, 1, (_POINTS, 3)) * [0.8 * kind.radius, 0.6 * kind.rest, 0.6 * kind.rest]
        self._nudge_at = rng.uniform(0.08, 0.25) if rng.random() < 0.15 else 0  # tool distance to the food
        self._drop_at = rng.uniform(0.1, 0.3) if rng.random() < 0.12 else 0  # food distance from its start
        self._fumble_at = rng.uniform(0.03, 0.08) if rng.random() < 0.06 else 0  # tool distance to the food
        self._nudge_at, self._drop_at = (0, 0) if calm else (self._nudge_at, self._drop_at)
        self._slippery_until, self._noise = 0.0, np.zeros(4)
        self._shakiness = rng.choice([0.0, 0.08, 0.2])
        self.seen: list[Observation] = []
        self.actions: list[Array] = []
        self.grasps: list[Array] = []
        self.tracks: list[Array] = []

    def on_frame(self, seen: Observation) -> None:
        position, rotation = self.kitchen.pose(self.move.food)
        self.grasps.append(grasp_pose(self.kitchen, self.move.food))
        self.tracks.append(seen.frame.camera.resized(MODEL_SIZE).project(position + self._points @ rotation.T).ravel())
        self.referee.watch()
        self._disturb(seen, position)

    def _disturb(self, seen: Observation, position: Array) -> None:
        food, kitchen = self.move.food, self.kitchen
        others = [item for item in kitchen.scene.loose if item is not food]
        if np.linalg.norm(seen.state[TOOL][:3] - position) < self._nudge_at:
            spots = position[:2] + self.rng.uniform(-0.05, 0.05, (20, 2))
            for spot in spots[is_free(food.kind, spots, others)][:1]:
                kitchen.place(food, np.append(spot, position[2]))
            self._nudge_at = 0
        travelled = np.linalg.norm(position - food.position)
        if 0 < self._drop_at < travelled and is_free(food.kind, position[:2], others):
            self._slippery_until, self._drop_at = seen.time + 0.25, 0
        if self._slippery_until:
            kitchen.set_slippery(seen.time < self._slippery_until)

    def act(self, seen: Observation) -> Array:
        grasp = self.grasps[len(self.seen)]
        action = expert_action(seen.state, grasp, self.path)
        self.seen.append(seen)
        self.actions.append(action)
        self._noise *= 0.6
        if self.rng.random() < self._shakiness and not seen.busy:
            self._noise = self.rng.normal(
                0, [0.016, 0.016, 0.01, 0.05] if seen.holding else [0.018, 0.018, 0.012, 0.25]
            )
        executed = action + np.append(self._noise, [0, 0])
        if np.linalg.norm(seen.state[TOOL][:3] - grasp[:3]) < self._fumble_at:
            executed[CLOSE], self._fumble_at = 1, 0
        return np.tile(executed, (2, 1))

    def episode(self) -> Episode:
        length = len(self.seen)
        return Episode(
            state=np.array([seen.state for seen in self.seen]),
            action=np.array(self.actions),
            camera=np.tile(self.seen[0].frame.camera.resized(MODEL_SIZE).to_vector(), (length, 1)),
            tracks=np.array(self.tracks[:length]),
            landmarks=np.array(self.grasps[:length]),
            intent=np.zeros((length, 1)),
            path=np.tile(resample(self.path, 16).ravel(), (length, 1)),
        )


def _tidied(scene: Scene, rng: np.random.Generator) -> Scene:
    """With the last food already in a destination, as after an earlier move."""
    *others, food = scene.foods
    goal, across = scene.destinations[rng.integers(2)], np.array([-np.sin(food.yaw), np.cos(food.yaw)])
    offset = np.sqrt((goal.kind.radius - 0.018) ** 2 - food.kind.radius**2) - food.kind.rest
    return replace(scene, foods=(*others, replace(food, xy=goal.xy + offset * across)))


def _anywhere(scene: Scene, move: Move, rng: np.random.Generator) -> tuple[Scene, Move]:
    """The move ends off its destination's centre, often beside a food that is there already, or on the bare counter."""
    if rng.random() < 0.2:
        spots = rng.uniform(AREA_MIN, AREA_MAX, (100, 2))
        spots = spots[is_free(SPOT, spots, list(scene.loose)) & (np.linalg.norm(spots - move.food.xy, axis=1) > 0.15)]
        return scene, replace(move, destination=Item.draw(SPOT, spots[0], rng)) if len(spots) else move
    *others, last = scene.foods
    if rng.random() < 0.35:
        offset = side_by_side(move.food, last, move.destination)
        return replace(scene, foods=(*others, replace(last, xy=move.destination.xy - offset))), replace(
            move, offset=offset
        )
    room = np.array([0.085 - move.food.kind.radius, 0.045]).clip(0.015, 0.05)  # along the food, and across it
    return scene, replace(
        move, offset=turned(room * turned(np.array([rng.random() ** 0.4, 0]), rng.uniform(0, 2 * np.pi)), move.food.yaw)
    )


def _start_joints(rng: np.random.Generator) -> Array:
    if rng.random() < 0.4:
        return franka.HOME
    pose = rng.uniform([0.3, -0.3, 0.2, -0.7], [0.62, 0.3, 0.45, 1.8])
    return franka.inverse(pose[None], franka.HOME, iterations=20)[0]


def rehearse(
    seed: int, world: int | None, anywhere: bool, size: tuple[int, int] | None, calm: bool = False
) -> Rehearsal:
    """The first successful attempt from a seed on. With `calm`, the food is neither nudged nor dropped."""
    for failures in count():
        rng = np.random.default_rng([attempt := seed + failures * RETRY_STRIDE, 2])
        scene = draw_scene(attempt) if world is None else World.draw(world).scene(attempt)
        scene = _tidied(scene, rng) if rng.random() < 0.25 and not anywhere and world is None else scene
        move = scene.move if rng.random() < 0.85 else Move(scene.foods[1], scene.destinations[rng.integers(2)])
        scene, move = _anywhere(scene, move, rng) if anywhere else (scene, move)
        with Kitchen(scene, _start_joints(rng), size) as kitchen:
            rehearsal = Rehearsal(kitchen, move, rng, calm)
            robot = SimulatedRobot(kitchen, rng.uniform(0.05, 0.15), rehearsal.on_frame)
            with suppress(TaskError):
                execute(robot, rehearsal.act, time_limit=200 / RATE_HZ)
                if rehearsal.referee.verdict().success:
                    break
    return rehearsal


def _collect(
    root: Path, first_seed: int, index: int, held_out: bool = False, anywhere: bool = False, world: int | None = None
) -> int:
    """Store an episode, and return how many attempts failed before it."""
    rehearsal = rehearse(first_seed + index, world, anywhere, MODEL_SIZE if world is None else None)
    frames, move, rng = [seen.frame.resized(MODEL_SIZE) for seen in rehearsal.seen], rehearsal.move, rehearsal.rng
    instruction = describe_fully(move, rng) if held_out else describe(move, rng, named=rng.random() < 0.75)
    write_episode(root, index, rehearsal.episode(), frames, RATE_HZ, instruction)
    return (rehearsal.kitchen.scene.seed - first_seed - index) // RETRY_STRIDE


def source(held_out: bool = False, anywhere: bool = False, world: int | None = None) -> Source:
    collect = partial(_collect, held_out=held_out, anywhere=anywhere, world=world)
    return Source(Rig(franka.ROBOT, RATE_HZ, MODEL_SIZE), collect, together=4)
