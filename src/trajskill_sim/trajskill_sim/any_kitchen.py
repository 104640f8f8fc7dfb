"""What demonstrators, referees and robots need of a simulated kitchen, whichever simulator runs it."""

from collections.abc import Iterable
from typing import Protocol, Self

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.camera import Frame
from trajskill_core.trajectory import Trajectory
from trajskill_sim.arm import FingerDrive
from trajskill_sim.driver.world import World
from trajskill_sim.rendering import Capsule
from trajskill_sim.scene import Item, Scene


class AnyKitchen(World, Protocol):
    scene: Scene
    _fingers: FingerDrive
    _trajectory: Trajectory

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None: ...

    def reset(self, joints: Array = franka.HOME) -> None:
        """Put everything back where the scene has it. The clock runs on."""

    def set_time(self, seconds: float) -> None:
        """Carry on another kitchen's clock. Reset it next."""

    @property
    def gripper_busy_until(self) -> float:
        """When the fingers last stopped; infinite while they move."""
        return self._fingers.busy_until

    @property
    def fingers_moving(self) -> bool:
        return self._fingers.moving

    def move_fingers(self, width: float, speed: float = 0.1) -> None:
        self._fingers.move(self.width, width, speed)

    def follow(self, trajectory: Trajectory) -> None:
        self._trajectory = trajectory

    def render(self, extras: Iterable[Capsule] = ()) -> Frame: ...

    def pose(self, item: Item) -> tuple[Array, Array]:
        """True position and rotation matrix: for training data and scoring only."""

    def place(self, item: Item, position: Array, yaw: float | None = None) -> None:
        """Put a food somewhere, at rest: the work of a demonstrator or a disturbance."""

    def touches_robot(self, item: Item) -> bool: ...
