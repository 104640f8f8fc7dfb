"""Simulated episodes as the bags that a lab would record of a teleoperated arm, with no labels in them."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from trajskill_bringup.datasets.kitchen import rehearse
from trajskill_core import franka, names
from trajskill_core.cell import Cell
from trajskill_core.robot import Observation
from trajskill_core.workers import spread
from trajskill_perception.bag_writer import TYPESTORE, new_bag
from trajskill_sim.instructions import describe

_FINGERS = f"{Cell().gripper}/joint_states"


def _make(kind: str, *values: Any) -> Any:
    return TYPESTORE.types[kind.replace("/", "/msg/")](*values)


def _messages(seen: Observation) -> dict[str, Any]:
    stamp, camera = _make("builtin_interfaces/Time", *divmod(round((1 + seen.time) * 1e9), 10**9)), seen.frame.camera
    optical, base = (_make("std_msgs/Header", stamp, frame) for frame in (names.OPTICAL_FRAME, franka.BASE_FRAME))
    (fx, fy, cx, cy), nothing = camera.intrinsics, np.zeros(0)
    matrix, whole = (
        np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]]),
        _make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )
    lens = ("plumb_bob", np.zeros(5), matrix[:, :3].ravel(), np.eye(3).ravel(), matrix.ravel(), 0, 0, whole)
    turn = _make("geometry_msgs/Quaternion", *Rotation.from_matrix(camera.base_from_camera[:3, :3]).as_quat())
    pose = _make("geometry_msgs/Transform", _make("geometry_msgs/Vector3", *camera.position), turn)
    colour = cv2.imencode(".jpg", seen.frame.colour[..., ::-1])[1]
    depth = np.append(np.zeros(12, np.uint8), cv2.imencode(".png", seen.frame.depth_mm)[1])
    return {
        names.ARM_STATE: _make("sensor_msgs/JointState", base, franka.JOINT_NAMES, seen.joints, nothing, nothing),
        _FINGERS: _make(
            "sensor_msgs/JointState", base, franka.FINGER_NAMES, np.full(2, seen.width / 2), nothing, nothing
        ),
        f"{names.COLOUR}/compressed": _make(
            "sensor_msgs/CompressedImage", optical, "rgb8; jpeg compressed bgr8", colour
        ),
        f"{names.DEPTH}/compressedDepth": _make(
            "sensor_msgs/CompressedImage", optical, "16UC1; compressedDepth png", depth
        ),
        names.CAMERA_INFO: _make("sensor_msgs/CameraInfo", optical, *camera.size[::-1], *lens),
        "tf_static": _make(
            "tf2_msgs/TFMessage", [_make("geometry_msgs/TransformStamped", base, names.OPTICAL_FRAME, pose)]
        ),
    }


def _record(folder: Path, seed: int, anywhere: bool = False, world: int | None = None) -> None:
    rehearsal, unfinished = rehearse(seed, world, anywhere, None, calm=True), folder / f".partial-{seed}/{seed}"
    shutil.rmtree(unfinished.parent, ignore_errors=True)
    kinds = {f"/{topic}": message.__msgtype__ for topic, message in _messages(rehearsal.seen[0]).items()}
    with new_bag(
        unfinished, kinds, describe(rehearsal.move, rehearsal.rng, rehearsal.rng.random() < 0.5), 10**9
    ) as write:
        for seen in rehearsal.seen:
            for topic, message in _messages(seen).items():
                if topic != "tf_static" or seen is rehearsal.seen[0]:
                    raw = TYPESTORE.serialize_cdr(message, message.__msgtype__)
                    write(f"/{topic}", round((1 + seen.time) * 1e9), bytes(raw))
    unfinished.rename(folder / str(seed))
    unfinished.parent.rmdir()


def record_bags(folder: Path, episodes: int, first_seed: int, workers: int = 1, **options: Any) -> None:
    """One for each seed that `folder` lacks."""
    seeds = [seed for seed in range(first_seed, first_seed + episodes) if not (folder / str(seed)).exists()]
    list(
        tqdm(spread(partial(_record, folder.absolute(), **options), seeds, workers), "bags", len(seeds), mininterval=5)
    )
    print(f"{len(seeds)} bags added to {folder}.")
