"""What the driver emulation needs of a physics engine."""

from typing import Protocol

from trajskill_core.arrays import Array
from trajskill_core.trajectory import Trajectory


class Fingers(Protocol):
    @property
    def width(self) -> float: ...

    @property
    def fingers_moving(self) -> bool:
        """Until they reach their goal or something stops them."""

    def move_fingers(self, width: float, speed: float) -> None:
        """They keep squeezing whatever stops them."""


class World(Fingers, Protocol):
    @property
    def time(self) -> float: ...

    @property
    def joints(self) -> Array: ...

    @property
    def velocities(self) -> Array: ...

    @property
    def force(self) -> Array:
        """(3,) newtons that the surroundings put on the arm, in the base frame."""

    def follow(self, trajectory: Trajectory) -> None:
        """Replace the reference that the joints' servos track. Its start is on this world's clock."""

    def advance(self, seconds: float) -> None: ...

    def set_braked(self, braked: bool) -> None:
        """While braked, the joints stand fast."""

    def push(self, force: Array) -> None:
        """Press on the hand from outside, until told otherwise."""

    def set_slippery(self, slippery: bool) -> None:
        """While slippery, the fingers hold nothing."""
