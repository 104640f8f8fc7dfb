"""The kitchen in either simulator."""

from trajskill_core.board import Board
from trajskill_core.errors import InputError
from trajskill_sim.any_kitchen import AnyKitchen
from trajskill_sim.gazebo.kitchen import GazeboKitchen
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.scene import Scene


def open_kitchen(
    engine: str, scene: Scene, size: tuple[int, int] | None = None, board: Board | None = None
) -> AnyKitchen:
    if engine == "mujoco":
        return Kitchen(scene, size=size, board=board)
    if engine == "gazebo" and not board and scene.world is None:
        return GazeboKitchen(scene, size)
    if engine == "gazebo":
        raise InputError("The calibration board and other worlds are in MuJoCo only. Use that.")
    raise InputError(f"There is no simulator {engine!r}. Use mujoco or gazebo.")
