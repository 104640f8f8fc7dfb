"""One seed of the kitchen benchmark: its scene, its demonstration and its score."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from trajskill_core.errors import InputError
from trajskill_perception.demos import Demo
from trajskill_sim.any_kitchen import AnyKitchen
from trajskill_sim.demonstrators import FPS, Demonstration
from trajskill_sim.engines import open_kitchen
from trajskill_sim.instructions import describe
from trajskill_sim.layouts import chore, push_scene, rearranged
from trajskill_sim.paths import side_passed
from trajskill_sim.referee import Verdict
from trajskill_sim.scene import Move, Scene, draw_scene
from trajskill_sim.worlds import World

Row = dict[str, Any]


@dataclass(frozen=True)
class Protocol:
    demonstrator: str = "hand"
    control: str = "none"  # or no-tracks, other-video, text-only
    preset: str = "random"  # or obstacle, paper, push
    sampling: str = "object"
    executor: str = "learned"  # or geometric
    moves: int = 1
    new_layout: bool = False
    unseen_world: bool = False  # a new one for each seed
    world: int | None = None  # the same one for all
    mishap: str = "none"  # or nudge, drop
    robot: str = "mujoco"  # or gazebo

    def __post_init__(self) -> None:
        if self.as_skill and self.control != "none":
            raise InputError("--control applies to one learned move in the demonstrated layout. Leave it out.")
        if self.preset != "random" and (self.moves > 1 or self.unseen_world or self.world is not None):
            raise InputError("A --preset is one move in the kitchen. Leave out --moves and the world.")

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "Protocol":
        return cls(**{one.name: options[one.name] for one in fields(cls) if one.name in options})

    @property
    def as_skill(self) -> bool:
        """Whether the demonstration is replayed as a skill: located, checked and retried."""
        plain = (self.executor, self.moves, self.mishap, self.world) == ("learned", 1, "none", None)
        return not plain or self.new_layout or self.unseen_world or self.preset == "push"

    def scene(self, seed: int) -> Scene:
        if self.unseen_world or self.world is not None:
            return World.draw(seed if self.world is None else self.world).scene(seed)
        if self.preset == "push":
            return push_scene(seed)
        distance = (0.2, 0.3, 0.4)[seed % 3] if self.preset == "paper" else None
        return draw_scene(seed, True if self.preset == "obstacle" else None, distance)


@dataclass(frozen=True)
class Trial:
    scene: Scene
    demonstrations: list[Demonstration]  # one for each move
    instruction: str

    @classmethod
    def draw(cls, seed: int, protocol: Protocol) -> "Trial":
        scene = protocol.scene(seed)
        other = protocol.control == "other-video"
        moves = [Move(scene.foods[1], scene.destinations[1])] if other else chore(scene, protocol.moves)
        instruction = describe(moves[0], np.random.default_rng([seed, 6]), named=protocol.control == "text-only")
        return cls(scene, [Demonstration(scene, move, protocol.demonstrator) for move in moves], instruction)

    @property
    def demonstration(self) -> Demonstration:
        return self.demonstrations[0]

    @property
    def moves(self) -> list[Move]:
        return [one.move for one in self.demonstrations]

    @property
    def move(self) -> Move:
        return self.demonstration.move

    def film(self, kitchen: AnyKitchen) -> Demo:
        frames = [one.show(kitchen, index) for one in self.demonstrations for index in range(len(one))]
        return Demo(
            f"the demonstration of seed {self.scene.seed}",
            lambda: ((index / FPS, frame.colour) for index, frame in enumerate(frames)),
            depths=lambda: ((index / FPS, frame.depth_mm * np.float32(0.001)) for index, frame in enumerate(frames)),
            intrinsics=frames[0].camera.intrinsics,
        )

    @contextmanager
    def stage_again(self, kitchen: AnyKitchen, protocol: Protocol) -> Iterator[tuple[AnyKitchen, list[Move]]]:
        """The kitchen in which the demonstration is replayed, and the moves that are right in it."""
        if protocol.new_layout:
            scene, moves = rearranged(self.scene, self.moves)
            with open_kitchen(protocol.robot, scene) as other:
                yield other, moves
        else:
            kitchen.reset()
            yield kitchen, self.moves

    def score(self, verdict: Verdict, same_layout: bool = True) -> Row:
        row = {
            "seed": self.scene.seed,
            "food": self.move.food.kind.name,
            "destination": self.move.destination.kind.name,
        }
        row |= {"distance": round(float(np.linalg.norm(self.move.food.xy - self.move.destination.xy)), 3)}
        row |= {
            "instruction": self.instruction,
            "success": verdict.success,
            "pick": verdict.pick,
            "reason": verdict.reason,
        }
        if same_layout and self.scene.obstacle and self.scene.world is None and self.move.food is self.scene.move.food:
            xy = self.scene.obstacle.xy
            row["same_side"] = verdict.pick and side_passed(verdict.carried, xy) == side_passed(
                self.demonstration.path, xy
            )
        return row
