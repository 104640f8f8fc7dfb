"""Others' LeRobot datasets of a Franka, through a file that says which feature holds what."""

import re
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from trajskill_bringup.datasets.converting import Converted, convert
from trajskill_core import franka
from trajskill_core.arrays import Array, interpolate
from trajskill_core.calibration import Calibration
from trajskill_core.camera import Camera, Frame, subsample
from trajskill_core.episodes import Episode, Rig
from trajskill_core.errors import InputError
from trajskill_core.hindsight import LONGEST, Recording, episodes_of, states_of
from trajskill_core.lerobot import LeRobotDataset
from trajskill_core.robot import CLOSED, RATE_HZ
from trajskill_core.settings import read_settings
from trajskill_perception.demos import Demo
from trajskill_perception.extraction import extract_tracks

_COLUMNS = re.compile(r"\s*(.+?)\s*(?:\[\s*(\d+)\s*(?::\s*(\d+)\s*)?\])?\s*")


@dataclass(frozen=True)
class KeyMap:
    """Their actions are not read: ours are worked out from what the arm did, so no convention can be mistaken."""

    data: str  # real or simulated
    colour: str  # a feature
    joints: str  # a feature, with its columns, as in observation.state[0:7]
    gripper: str
    gripper_open: float = franka.MAX_WIDTH  # its value when the fingers are fully open
    gripper_closed: float = 0.0
    depth: str = ""  # 16-bit images, in millimetres
    calibration: str = ""  # with a lens and a pose; without it, only the generator can be trained
    robot_type: str = franka.ROBOT

    @classmethod
    def load(cls, path: Path, dataset: LeRobotDataset) -> "KeyMap":
        settings, kinds = read_settings(path, "key map"), {one.name: one.type for one in fields(cls)}
        if missing := [one.name for one in fields(cls)[:4] if not settings.get(one.name)]:
            raise InputError(f"{path} gives no {missing[0]}. It needs the first four of: {', '.join(kinds)}.")
        try:
            typed: dict[str, Any] = {n: (float if kinds[n] is float else str)(value) for n, value in settings.items()}
            keys = cls(**typed)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a key map ({error}). Its settings are: {', '.join(kinds)}.") from error
        kind = {name: feature["dtype"] for name, feature in dataset.features.items()}
        rules = {
            "data is real or simulated": keys.data in ("real", "simulated"),
            f"robot_type is one of {', '.join(franka.MODELS)}": keys.robot_type in franka.MODELS,
            "gripper_open and gripper_closed differ": abs(keys.gripper_open - keys.gripper_closed) > 0,
            "colour is a video or image feature": kind.get(keys.colour) in ("video", "image"),
            "depth is an image feature": not keys.depth or kind.get(keys.depth) == "image",
            "joints is 7 columns of a feature": _count(keys.joints, dataset) == 7,
            "gripper is 1 column of a feature": _count(keys.gripper, dataset) == 1,
        }
        if broken := [rule for rule, kept in rules.items() if not kept]:
            features = ", ".join(f"{name} {feature['shape']}" for name, feature in dataset.features.items())
            raise InputError(f"{path} is wrong: {broken[0]}. The features are {features}.")
        return keys


def _columns(text: str) -> tuple[str, slice]:
    key, first, end = found.groups() if (found := _COLUMNS.fullmatch(text)) else ("", None, None)
    return key, slice(None) if first is None else slice(int(first), int(end or int(first) + 1))


def _count(text: str, dataset: LeRobotDataset) -> int:
    key, columns = _columns(text)
    return len(range(dataset.features[key]["shape"][0])[columns]) if key in dataset.features else 0


def _camera(keys: KeyMap, source: tuple[int, int]) -> Camera:
    if not keys.calibration:
        return Camera(source, np.ones(4), np.eye(4))
    found = Calibration.load(Path(keys.calibration))
    if found.base_from_camera is None or found.lens is None or (found.frame and "optical" not in found.frame):
        raise InputError(f"{keys.calibration} must hold a lens, and the pose of the camera's optical frame")
    return Camera(found.lens.size or source, found.lens.intrinsics, found.base_from_camera)


def _tracked(episode: Episode, pictures: list[Array], size: tuple[int, int]) -> Episode:
    """With the extractor's tracks, of the move that best fits the time for which the gripper is closed."""
    time = np.arange(len(episode)) / RATE_HZ
    tracks = extract_tracks(Demo("it", lambda: zip(time, pictures, strict=True))).resized(size)
    grasp, release = time[episode.state[:, CLOSED] > 0][[0, -1]]
    misfit = np.abs(tracks.grasp - grasp) + np.abs(tracks.release - release)
    if misfit.min() > 1 + (release - grasp) / 2:
        raise InputError("the extractor finds nothing that moves while the gripper is closed")
    xy = tracks.only(int(misfit.argmin())).xy
    return replace(
        episode, tracks=interpolate(time, tracks.time, xy[:, np.arange(8) % xy.shape[1]]).reshape(len(time), -1)
    )


def _read(dataset: LeRobotDataset, keys: KeyMap, size: tuple[int, int], episode: dict[str, Any]) -> Converted:
    time = dataset.vectors(episode, "timestamp")[:, 0]
    if not (
        1 < len(time) < LONGEST * dataset.fps and np.allclose(np.diff(time), 1 / dataset.fps, atol=0.25 / dataset.fps)
    ):
        raise InputError(
            f"its time stamps are not {dataset.fps:g} a second, as meta/info.json says, for under {LONGEST} s"
        )
    rows = np.arange(0, len(time) - 0.5, dataset.fps / RATE_HZ).round().astype(int)
    joints, grip = (
        dataset.vectors(episode, key)[rows, part] for key, part in map(_columns, (keys.joints, keys.gripper))
    )
    width = (grip[:, 0] - keys.gripper_closed) / (keys.gripper_open - keys.gripper_closed) * franka.MAX_WIDTH
    states = states_of(joints, width, franka.MODELS[keys.robot_type])
    if width[0] < franka.MAX_WIDTH / 4:
        raise InputError("its gripper starts closed; are gripper_open and gripper_closed the wrong way round?")
    height, breadth = next(dataset.pictures(episode, keys.colour, rows[:1])).shape[:2]
    camera, seen = (
        _camera(keys, (breadth, height)).resized(size),
        size if keys.calibration else (2 * size[0], 2 * size[1]),
    )
    colours = [subsample(one, seen) for one in dataset.pictures(episode, keys.colour, rows)]
    depths = [subsample(one, size) for one in dataset.pictures(episode, keys.depth, rows)] if keys.depth else []
    if depths and depths[0].dtype != np.uint16:
        raise InputError(f"{keys.depth} is not 16-bit")
    depths = depths or [np.zeros(size[::-1], np.uint16)] * len(rows)
    frames = [Frame(colour, depth, camera) for colour, depth in zip(colours, depths, strict=True)]
    found = [
        (
            one if keys.calibration else _tracked(one, [frame.colour for frame in some], size),
            [replace(frame, colour=subsample(frame.colour, size)) for frame in some],
        )
        for one, some in episodes_of(Recording(states, frames, ""))
    ]
    shared = {"data": keys.data, "depth": bool(keys.depth)} | ({} if keys.calibration else {"calibrated": False})
    return shared, episode["tasks"][0] if episode.get("tasks") else "", found


def import_dataset(root: Path, source: Path, key_map: Path, size: tuple[int, int]) -> int:
    """Gives how many episodes were left out."""
    keys = KeyMap.load(key_map, dataset := LeRobotDataset(source))
    if dataset.fps < RATE_HZ:
        raise InputError(f"{source} is at {dataset.fps:g} Hz, and at least {RATE_HZ} are needed.")
    named = {f"episode {one['episode_index']} of {source.resolve()}": one for one in dataset.episodes}
    sources = {name: partial(_read, dataset, keys, size, episode) for name, episode in named.items()}
    return convert(root, Rig(keys.robot_type, RATE_HZ, size), sources)
