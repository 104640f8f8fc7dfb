"""MetaWorld episodes, driven by the teacher or by a policy that is practising."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from trajskill_bringup.datasets import RETRY_STRIDE, Source
from trajskill_core.arrays import Array
from trajskill_core.episode_writer import write_episode
from trajskill_core.episodes import Episode, Rig
from trajskill_core.errors import InputError
from trajskill_sim.metaworld.tasks import INSTRUCTIONS, TASKS, TIERS
from trajskill_sim.metaworld.teacher import FOLLOW_THROUGH, ShakyTeacher, teach
from trajskill_sim.metaworld.world import CAMERA_SIZE, RATE_HZ, ROBOT, World, world_of

BLOCK = 16
"""Consecutive episodes of one task."""
_FLOATING_GOAL = ("reach", "reach-wall", "pick-place", "pick-place-wall", "pick-out-of-hole")
ROTA = [*TASKS, *(task for task in TASKS if task not in TIERS["easy"]), *_FLOATING_GOAL * 2]
"""Harder tasks come twice, and more still those whose goal's distance one camera can barely tell."""
_EVERY = 2  # periods per recorded frame
_LONGEST = 120
_POINTS = 8


class Take:
    """One attempt. It records the teacher's action whoever acts, to show recoveries."""

    def __init__(self, world: World, act: Callable[[World], Array]) -> None:
        self.world = world
        rows, left = [], FOLLOW_THROUGH
        for period in range(_LONGEST):
            if period % _EVERY == 0:
                rows.append((world.state(), teach(world), world.landmarks(), world.snapshot()))
                if left <= 0:
                    break
            world.step(act(world))
            left -= world.succeeded
        self.states, self.actions, self.landmarks, self.snapshots = map(np.array, zip(*rows, strict=True))

    def store(self, root: Path, index: int, rng: np.random.Generator, astray: float = 0.015) -> None:
        """Tracks lie on the object or, half the time and whenever it hardly moves, on the hand, as a demo's may.

        A demo's also lie wherever the object shows, up to about `astray` metres from the point that MetaWorld reports.
        """
        camera, length, hand, thing = self.world.camera, len(self.states), self.states[:, 7:10], self.landmarks[:, 0]
        moved = np.linalg.norm(np.ptp(camera.project(thing[2:]), axis=0)) > 0.02 * CAMERA_SIZE[0]
        on_object = moved and rng.random() < 0.5
        centre = thing + rng.normal(0, astray * rng.random(), 3) if on_object else hand
        points = centre[:, None] + rng.uniform(-0.012, 0.012, (_POINTS, 3))
        episode = Episode(
            state=self.states,
            action=self.actions,
            camera=np.tile(camera.to_vector(), (length, 1)),
            tracks=camera.project(points).reshape(length, -1),
            landmarks=np.pad(self.landmarks, [(0, 0), (0, 0), (0, 1)]).reshape(length, -1),
            intent=np.full((length, 1), TASKS.index(self.world.task)),
            path=np.tile(hand[[0, -1]].ravel(), (length, 1)),
        )
        frames = [self.world.show(snapshot) for snapshot in self.snapshots]
        write_episode(root, index, episode, frames, RIG.fps, INSTRUCTIONS[self.world.task])


def world_for(index: int, rota: Sequence[str] = ROTA, block: int = BLOCK) -> World:
    return world_of(rota[index // block % len(rota)])


def _collect(
    root: Path, first_seed: int, index: int, rota: Sequence[str] = ROTA, block: int = BLOCK, astray: float = 0.015
) -> int:
    world = world_for(index, rota, block)
    for failures in count():
        world.reset(seed := first_seed + index + failures * RETRY_STRIDE)
        rng = np.random.default_rng([seed, 2])
        take = Take(world, ShakyTeacher(rng, rng.choice([0, 0.4, 0.7, 1])))
        if world.succeeded:
            break
    take.store(root, index, rng, astray)
    return failures


RIG = Rig(ROBOT, RATE_HZ // _EVERY, CAMERA_SIZE)


def source(held_out: bool = False, **others: object) -> Source:
    if others:
        raise InputError(f"--{next(iter(others))} applies to the kitchen only. Leave it out.")
    if held_out:  # 550 episodes cover every task
        return Source(RIG, partial(_collect, rota=TASKS, block=11, astray=0), 11)
    return Source(RIG, _collect, BLOCK)
