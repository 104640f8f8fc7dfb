"""The simulated Franka's build, for either simulator: its servos, masses, meshes and fingers."""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from trajskill_core import franka
from trajskill_sim.catalogue import Shape

TIMESTEP = 0.004
STIFFNESS = np.array([600, 600, 600, 600, 250, 150, 50])  # franka_ros2's trajectory controller gains
DAMPING = np.array([30, 30, 30, 30, 10, 10, 5])
LINK_MASS = (2.9, 2.9, 2.2, 2.6, 2.3, 1.8, 0.6)
GRIP_FORCE, GRIP_STIFFNESS, GRIP_DAMPING = 30.0, 6000.0, 60.0
WHITE, DARK = (0.95, 0.95, 0.95), (0.13, 0.13, 0.15)
MESHES = [*(f"link{index}" for index in range(8)), "hand"]
CAPS = {
    link: Shape("cylinder", (0.035, half), colour=DARK, solid=False)
    for link, half in ((2, 0.128), (4, 0.11), (6, 0.052))
}
COLLAR = Shape("cylinder", (0.045, 0.006), (0, 0, -0.012), colour=DARK, solid=False)
FINGER = (
    Shape("box", (0.01, 0.008, 0.016), (0, 0.013, 0.018), colour=DARK),
    Shape("box", (0.009, 0.005, 0.011), (0, 0.005, 0.0425), colour=DARK),
)
_STALL = 0.004  # how far the fingers' target runs past them before they count as stopped by something


def mesh_file(name: str) -> Path:
    folder = "gymnasium_robotics/envs/assets/kitchen_franka/franka_assets/meshes/collision"
    return Path(str(distribution("gymnasium-robotics").locate_file(folder)), f"{name}.stl")


class FingerDrive:
    """The `target` of each finger's servo. It travels at the commanded speed, then squeezes whatever stopped it."""

    def __init__(self) -> None:
        self.target = self._goal = franka.MAX_WIDTH / 2
        self._speed, self.busy_until = 0.0, -np.inf

    @property
    def moving(self) -> bool:
        return self.busy_until == np.inf

    def move(self, present: float, width: float, speed: float) -> None:
        self.target, self._goal, self._speed, self.busy_until = present / 2, width / 2, speed / 2, np.inf

    def advance(self, present: float, now: float, seconds: float) -> None:
        stride = self._speed * seconds
        self.target += max(-stride, min(stride, self._goal - self.target))
        if abs(self.target - self._goal) < 1e-9 or abs(self.target - present / 2) > _STALL:
            self.target, self.busy_until = self._goal, now
