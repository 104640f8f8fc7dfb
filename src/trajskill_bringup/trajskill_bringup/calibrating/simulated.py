"""Views of the board in the simulated kitchen, as a person guiding the arm would get them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.spatial.transform import Rotation

from trajskill_bringup.calibrating.handeye import View
from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.board import Board
from trajskill_core.calibration import Lens
from trajskill_sim.kitchen import Kitchen
from trajskill_sim.scene import draw_scene

_NOISE = 3.0  # grey levels
_JOINT_NOISE = 2e-4  # rad


def guided_poses(rng: np.random.Generator) -> Iterator[Array]:
    """Joints that spread the hand over the view, tilted every way."""
    while True:
        tilt = Rotation.from_euler("xyz", rng.uniform(-0.45, 0.45, 3)).as_matrix() @ np.diag([1, -1, -1])
        yield franka.reach(rng.uniform([0.45, -0.2, 0.2], [0.65, 0.2, 0.38], (1, 3)), tilt[None], franka.HOME, 20)[0]


def take_views(board: Board, seed: int, poses: int) -> tuple[list[View], Lens, Array]:
    """With noise on the pixels and the joints. Also gives the camera's true pose, for scoring."""
    rng, scene, views = np.random.default_rng([seed, 8]), draw_scene(seed), []
    with Kitchen(scene, board=board) as kitchen:
        for joints in islice(guided_poses(rng), 10 * poses):
            kitchen.reset(joints)
            colour = kitchen.render().colour
            image = (colour + rng.normal(0, _NOISE, colour.shape)).clip(0, 255).astype(np.uint8)
            if found := board.find(image):
                views.append(View(joints + rng.normal(0, _JOINT_NOISE, 7), image, *found))
            if len(views) == poses:
                break
    return views, Lens(scene.camera.size, scene.camera.intrinsics, np.zeros(5)), scene.camera.base_from_camera
