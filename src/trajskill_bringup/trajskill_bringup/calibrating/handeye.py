"""Eye-to-hand calibration from views of a board that is fixed, anywhere, to the hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.board import Board
from trajskill_core.calibration import Lens, rigid
from trajskill_core.errors import InputError, TaskError
from trajskill_core.files import atomic

LEAST_VIEWS = 6
_LEAST_SPREAD = np.radians(5)  # about the second axis; turns about one axis leave the camera's height open
_WORST_FIT = 0.002  # of the focal length: about a millimetre at the board
_PRINT_PX_PER_M = 12_000


@dataclass(frozen=True)
class View:
    joints: Array
    image: Array
    corners: Array  # (N, 3) on the board
    pixels: Array  # (N, 2)

    @property
    def base_from_tool(self) -> Array:
        return franka.forward(self.joints)[7]


@dataclass(frozen=True)
class Solution:
    camera: Array  # base_from_camera
    residual_px: float  # RMS


def _pose(vector: Array) -> Array:
    return rigid(Rotation.from_rotvec(vector[:3]), vector[3:])


def _moved(pose: Array, points: Array) -> Array:
    return points @ pose[:3, :3].T + pose[:3, 3]


def difference(a: Array, b: Array) -> tuple[float, float]:
    """Millimetres and degrees between two poses."""
    turn = Rotation.from_matrix(a[:3, :3].T @ b[:3, :3]).magnitude()
    return 1000 * float(np.linalg.norm(a[:3, 3] - b[:3, 3])), float(np.degrees(turn))


def solve(views: Sequence[View], lens: Lens) -> Solution:
    """OpenCV's closed form, refined by the corners' reprojection error over the camera's pose and the board's."""
    if len(views) < LEAST_VIEWS:
        raise InputError(f"The board was seen in {len(views)} poses, and {LEAST_VIEWS} are needed. Take more.")
    tools = np.array([view.base_from_tool for view in views])
    turns = Rotation.from_matrix(tools[:, :3, :3])
    if np.linalg.svd((turns * turns.mean().inv()).as_rotvec())[1][1] < _LEAST_SPREAD * np.sqrt(len(views)):
        raise TaskError("The hand turned too little. Tilt it by 20° or so, about at least two axes, between poses.")
    boards = [_pose(np.ravel(cv2.solvePnP(v.corners, v.pixels, lens.matrix, lens.distortion)[1:])) for v in views]
    # A fixed camera is the eye-in-hand problem with the tool and the base exchanged.
    parts = [part for poses in (np.linalg.inv(tools), np.array(boards)) for part in (poses[:, :3, :3], poses[:, :3, 3])]
    rotation, translation = cv2.calibrateHandEye(*map(list, parts), method=cv2.CALIB_HAND_EYE_PARK)
    rough = np.linalg.inv(rigid(Rotation.from_matrix(rotation), translation))
    mounting = np.linalg.inv(rough @ tools[0]) @ boards[0]

    def errors(x: Array) -> Array:
        seen = _pose(x[:6]) @ rough @ tools @ mounting @ _pose(x[6:])
        corners = np.vstack([_moved(pose, view.corners) for pose, view in zip(seen, views, strict=True)])
        return (lens.project(corners) - np.vstack([view.pixels for view in views])).ravel()

    fit = least_squares(errors, np.zeros(12), loss="soft_l1", f_scale=0.5)
    residual = float(np.sqrt(2 * np.mean(fit.fun**2)))
    if residual > _WORST_FIT * lens.intrinsics[0]:
        raise TaskError(
            f"The poses disagree by {residual:.1f} px. Check that the board is flat and cannot slip, that the camera "
            "is fixed and not on the hand, and that --square is the printed size."
        )
    return Solution(np.linalg.inv(_pose(fit.x[:6]) @ rough), residual)


def draw_hand(image: Array, joints: Array, base_from_camera: Array, lens: Lens) -> Array:
    """The arm's skeleton and the open gripper's outline, where the calibration puts them."""
    frames, canvas = franka.forward(joints), image.copy()
    fork = np.array([[0, -40, 0], [0, -40, -40], [0, -100, -40], [0, -100, -103]]) / 1000
    outline = _moved(frames[7], np.vstack([fork, fork[::-1] * [1, -1, 1]]))
    for points, colour in ((np.vstack([np.zeros(3), frames[:, :3, 3]]), (255, 40, 160)), (outline, (0, 255, 220))):
        seen = _moved(np.linalg.inv(base_from_camera), points)
        pixels = lens.project(seen).clip(-9999, 9999).round().astype(np.int32)
        cv2.polylines(canvas, [pixels[seen[:, 2] > 0]], False, colour, 2, cv2.LINE_AA)
    return canvas


def write_board(board: Board, path: Path) -> None:
    """A PNG that carries its physical size."""
    from PIL import Image

    square_px = 2 * round(board.square * _PRINT_PX_PER_M / 2)
    with atomic(path) as partial:
        Image.fromarray(board.sheet(square_px)).save(partial, "PNG", dpi=(0.0254 * square_px / board.square,) * 2)
