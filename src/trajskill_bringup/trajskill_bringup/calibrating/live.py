"""Views of the board from a cell's own camera, while a person guides the arm. Nothing is commanded."""

import time

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState
from tqdm import tqdm

from trajskill_bringup.calibrating.handeye import View, difference
from trajskill_core.arrays import Array
from trajskill_core.board import Board
from trajskill_core.calibration import Lens
from trajskill_core.cell import Cell
from trajskill_core.errors import TaskError
from trajskill_core.ros.camera import Rgbd
from trajskill_core.ros.messages import colour_image, joints_of
from trajskill_core.ros.topics import Recent

_STILL = 0.001  # rad
_SETTLING = 0.4  # longer than a picture takes to arrive, so the clocks need not agree
_NEW_MM, _NEW_DEGREES = 50, 8
_PATIENCE = 120.0


def collect_views(node: Node, cell: Cell, board: Board, poses: int) -> tuple[list[View], Lens]:
    """Takes a view whenever the arm rests in a new pose with the board in sight."""
    camera, state = Rgbd(node, cell), Recent(node, JointState, cell.arm_state_topic, keep=1)
    camera.info.next(10)
    lens, last = camera.lens(), time.monotonic()
    views: list[View] = []

    def joints() -> Array:
        return joints_of(state.next(), cell.joints)

    print("Guide the arm by hand, and let go at each pose. Spread the poses over the view, and tilt the board.")
    with tqdm(desc="poses", total=poses) as bar:
        while len(views) < poses:
            if time.monotonic() - last > _PATIENCE:
                raise TaskError(
                    f"No new pose in {_PATIENCE:.0f} s. Turn the board to the camera, and let the arm rest."
                )
            before = joints()
            time.sleep(_SETTLING)
            image = colour_image(camera.colour.next())
            if np.abs(joints() - before).max() > _STILL or not (found := board.find(image)):
                continue
            view = View(before, image, *found)
            apart = (difference(view.base_from_tool, other.base_from_tool) for other in views)
            if all(mm > _NEW_MM or degrees > _NEW_DEGREES for mm, degrees in apart):
                views.append(view)
                last = time.monotonic()
                bar.update()
    return views, lens
