"""One seed of the kitchen benchmark: its scene, its demonstration and its score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trajskill_perception.demos import Demo
from trajskill_sim.demonstrators import FPS, Demonstration
from trajskill_sim.instructions import describe
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.paths import side_passed
from trajskill_sim.referee import Verdict
from trajskill_sim.scene import Move, Scene, draw_scene

Row = dict[str, Any]


@dataclass(frozen=True)
class Protocol:
    demonstrator: str = "hand"
    control: str = "none"  # or no-tracks, other-video, text-only
    preset: str = "random"  # or obstacle, paper
    sampling: str = "object"


@dataclass(frozen=True)
class Trial:
    scene: Scene
    demonstration: Demonstration
    instruction: str

    @classmethod
    def draw(cls, seed: int, protocol: Protocol) -> "Trial":
        distance = (0.2, 0.3, 0.4)[seed % 3] if protocol.preset == "paper" else None
        scene = draw_scene(seed, True if protocol.preset == "obstacle" else None, distance)
        move = Move(scene.foods[1], scene.destinations[1]) if protocol.control == "other-video" else scene.move
        instruction = describe(move, np.random.default_rng([seed, 6]), named=protocol.control == "text-only")
        return cls(scene, Demonstration(scene, move, protocol.demonstrator), instruction)

    @property
    def move(self) -> Move:
        return self.demonstration.move

    def film(self, kitchen: Kitchen) -> Demo:
        frames = [(i / FPS, self.demonstration.show(kitchen, i).colour) for i in range(len(self.demonstration))]
        return Demo(f"the demonstration of seed {self.scene.seed}", lambda: frames)

    def score(self, verdict: Verdict) -> Row:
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
        if self.scene.obstacle and self.move.food is self.scene.move.food:
            xy = self.scene.obstacle.xy
            row["same_side"] = verdict.pick and side_passed(verdict.carried, xy) == side_passed(
                self.demonstration.path, xy
            )
        return row
