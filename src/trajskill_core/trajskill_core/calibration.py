"""Where a fixed camera is and what its lens does, and the file that holds both."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.files import write_json

FORMAT_VERSION = 1
ROOT_LINK = "base"
"""franka_description's, which coincides with link 0."""


def rigid(rotation: Rotation, translation: Any) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation.as_matrix(), np.ravel(translation)
    return matrix


@dataclass(frozen=True)
class Lens:
    size: tuple[int, int] | None  # (width, height), which some files leave out
    intrinsics: Array  # (fx, fy, cx, cy)
    distortion: Array  # OpenCV's coefficients

    @property
    def matrix(self) -> Array:
        fx, fy, cx, cy = self.intrinsics
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def project(self, points: Array) -> Array:
        """Pixels (N, 2) of points (N, 3) in the optical frame."""
        return cv2.projectPoints(points, np.zeros(3), np.zeros(3), self.matrix, self.distortion)[0][:, 0]


@dataclass(frozen=True)
class Calibration:
    base_from_camera: Array | None = None  # (4, 4)
    frame: str = ""  # the camera frame that it places; empty for the colour image's optical frame
    lens: Lens | None = None  # None trusts the driver's CameraInfo

    def __post_init__(self) -> None:
        if (pose := self.base_from_camera) is not None and not (
            pose.shape == (4, 4)
            and np.isfinite(pose).all()
            and np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-3)
            and np.linalg.det(pose[:3, :3]) > 0
            and 0.1 < np.linalg.norm(pose[:3, 3]) < 10
        ):
            raise ValueError("the pose is not a rotation and a position 0.1 to 10 m from the base")
        if (lens := self.lens) and not (
            lens.intrinsics.shape == (4,)
            and (lens.intrinsics > 0).all()
            and len(lens.distortion) in (0, 4, 5, 8, 12, 14)
            and np.isfinite([*lens.intrinsics, *lens.distortion]).all()
        ):
            raise ValueError("the lens needs a positive camera matrix and 4, 5, 8, 12 or 14 distortion coefficients")

    def save(self, path: Path) -> None:
        content: dict[str, Any] = {"format_version": FORMAT_VERSION}
        if self.base_from_camera is not None:
            content |= {"frame": self.frame, "base_from_camera": self.base_from_camera.round(7).tolist()}
        if lens := self.lens:
            content["lens"] = {name: np.asarray(value).tolist() for name, value in vars(lens).items()}
        write_json(path, content)

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        try:
            content = json.loads(path.read_bytes())
            if float(content["format_version"]) != FORMAT_VERSION:
                raise InputError(f"{path} has format {content['format_version']}. Update TrajSkill to read it.")
            pose, lens = content.get("base_from_camera"), content.get("lens")
            if lens:
                size = lens["size"] and (int(lens["size"][0]), int(lens["size"][1]))
                lens = Lens(size, np.array(lens["intrinsics"], float), np.array(lens["distortion"], float))
            return cls(None if pose is None else np.array(pose, float), content.get("frame", ""), lens)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path} is not a calibration ({error}). Make one with `trajskill calibrate`.") from error


class Links(dict[str, tuple[str, Array]]):
    """TF's static tree: each frame's parent, and the parent's transform from it."""

    def climb(self, frame: str, tops: tuple[str, ...]) -> tuple[str, Array]:
        """The first of `tops` above `frame`, or else its root, and that frame's transform from `frame`."""
        pose = np.eye(4)
        for _ in self:
            if frame not in tops and frame in self:
                frame, pose = self[frame][0], self[frame][1] @ pose
        return frame, pose

    def base_from(self, optical: str, base: str, calibration: Calibration) -> Array:
        """The camera's pose: the calibration's if it has one, or else the tree's."""
        known = calibration.base_from_camera is not None
        tops = (calibration.frame or optical,) if known else (base, ROOT_LINK)
        top, pose = self.climb(optical, tops)
        if top not in tops:
            raise InputError(
                f"/tf_static does not link {optical} to {tops[0]}. Run `trajskill calibrate`, and name its file as "
                "`calibration` in the cell file."
            )
        return calibration.base_from_camera @ pose if known else pose
