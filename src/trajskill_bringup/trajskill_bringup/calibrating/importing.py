"""Other tools' results: lenses from ROS and OpenCV, and fixed cameras' poses from easy_handeye and MoveIt."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from trajskill_core.calibration import Calibration, Lens, rigid
from trajskill_core.errors import InputError

_LARGEST = 2**20
_KNOWN = "Give a ROS camera_info file, an OpenCV FileStorage file, or an easy_handeye or MoveIt Calibration result."
_FIXED = "TrajSkill needs a camera that is fixed to the cell: calibrate one eye-on-base, or run `trajskill calibrate`."


class _Loader(yaml.SafeLoader):
    """Reads OpenCV's tagged matrices as the mappings they are."""


_Loader.add_constructor("tag:yaml.org,2002:opencv-matrix", yaml.SafeLoader.construct_mapping)


def _numbers(values: Any) -> Any:
    return np.array([float(value) for value in (values.split() if isinstance(values, str) else values)])


def _lens(size: Sequence[Any], matrix: Any, distortion: Any) -> Calibration:
    pixels = (int(size[0]), int(size[1])) if all(size) else None
    return Calibration(lens=Lens(pixels, _numbers(matrix).reshape(9)[[0, 4, 2, 5]], _numbers(distortion)))


def _placed(path: Path, parent: str, frame: str, position: Any, quaternion: Any) -> Calibration:
    if not re.fullmatch(r"/?(base|\w*link0)", parent):
        raise InputError(
            f"{path} places the camera in {parent!r}, not in the arm's base (base or …link0). If that frame is on the "
            f"arm, it is an eye-in-hand calibration. {_FIXED}"
        )
    if not abs(np.linalg.norm(_numbers(quaternion)) - 1) < 0.01:
        raise ValueError("its quaternion is not of unit length")
    return Calibration(rigid(Rotation.from_quat(_numbers(quaternion)), _numbers(position)), frame.lstrip("/"))


def _from_mapping(path: Path, content: Any) -> Calibration:
    if isinstance(content, list) and "effector_wrt_world" in content[0]:
        raise InputError(
            f"{path} holds MoveIt Calibration's raw samples, which may be eye-in-hand and do not say. "
            "Import the camera pose that MoveIt saves from them."
        )
    if "transform" in content or "transformation" in content:
        about = content.get("parameters", content)
        kind = about["calibration_type"] if "transform" in content else about["eye_on_hand"]
        if kind not in ("eye_on_base", False):
            raise InputError(f"{path} is an eye-in-hand calibration, of a camera on the arm. {_FIXED}")
        if pose := content.get("transform"):
            values = [pose["translation"][axis] for axis in "xyz"], [pose["rotation"][axis] for axis in "xyzw"]
        else:
            pose = content["transformation"]
            values = [pose[axis] for axis in "xyz"], [pose[f"q{axis}"] for axis in "xyzw"]
        return _placed(path, about["robot_base_frame"], about["tracking_base_frame"], *values)
    if content.get("distortion_model", "plumb_bob") not in ("plumb_bob", "rational_polynomial") or content.get(
        "fisheye_model"
    ) in (1, "1"):
        raise InputError(f"{path} is of a fisheye lens. Rectify its images, and calibrate on those.")
    matrix = content.get("camera_matrix") or content["cameraMatrix"]
    distortion = content.get("distortion_coefficients") or content["distCoeffs"]
    return _lens([content.get("image_width"), content.get("image_height")], matrix["data"], distortion["data"])


def _from_xml(path: Path, root: ElementTree.Element) -> Calibration:
    if root.tag == "opencv_storage":
        return _from_mapping(path, {e.tag: {"data": e.findtext("data")} if len(e) else e.text for e in root})
    (arguments,) = (node.attrib["args"].split() for node in root.iter("node"))
    if arguments[0].startswith("--"):
        named = dict(zip(arguments[::2], arguments[1::2], strict=True))
        arguments = [named[f"--{key}"] for key in ("x", "y", "z", "qx", "qy", "qz", "qw", "frame-id", "child-frame-id")]
    return _placed(path, arguments[7], arguments[8], arguments[:3], arguments[3:7])


def _from_ini(text: str) -> Calibration:
    def after(heading: str) -> str:
        return re.findall(rf"(?im)^\s*{heading}\s*$([-+.\deE\s]+)", text)[0]

    return _lens([after("width"), after("height")], after("camera matrix"), after("distortion"))


def _read_one(path: Path) -> Calibration:
    try:
        if path.stat().st_size > _LARGEST:
            raise ValueError("it is over 1 MB")
        if not (text := path.read_text("utf-8-sig").strip()):
            raise ValueError("it is empty")
        if text.startswith("<"):
            return _from_xml(path, ElementTree.fromstring(text))
        if re.search(r"(?m)^\s*\[image\]", text):
            return _from_ini(text)
        return _from_mapping(path, yaml.load(re.sub(r"(?m)^%YAML:.*", "", text), _Loader))
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        yaml.YAMLError,
        ElementTree.ParseError,
    ) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"Cannot read {path} as a calibration: {cause}. {_KNOWN}") from error


def read(paths: Sequence[Path]) -> Calibration:
    """A lens, a pose, or one of each."""
    found = [_read_one(path) for path in paths]
    lenses, poses = [one.lens for one in found if one.lens], [one for one in found if not one.lens]
    if len(lenses) > 1 or len(poses) > 1:
        raise InputError("Two of these files describe the same thing. Give at most one lens and one pose.")
    placed = poses[0] if poses else Calibration()
    return Calibration(placed.base_from_camera, placed.frame, lenses[0] if lenses else None)


def describe(calibration: Calibration) -> str:
    parts = ["There is no pose: name this file in the cell file, and run `trajskill calibrate --cell` to measure it."]
    if calibration.base_from_camera is not None:
        parts = ["The camera is at ({:.4f}, {:.4f}, {:.4f}) m.".format(*calibration.base_from_camera[:3, 3])]
    if lens := calibration.lens:
        optics = "Focal lengths {:.2f}, {:.2f} and centre ({:.2f}, {:.2f}) px".format(*lens.intrinsics)
        parts.insert(0, f"{optics}; distortion {lens.distortion.round(5).tolist()}.")
    return " ".join(parts)
