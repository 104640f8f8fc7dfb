"""A robot cell: what its driver and camera call things, and where and how fast the arm may move."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import yaml

from trajskill_core import franka, names
from trajskill_core.errors import InputError
from trajskill_core.settings import read_settings

SLOW = 0.25
"""The speed of a first run, of homing, and of Cartesian targets, which may lead the tool by 2 cm only."""
_ROS_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


def _setting(default: Any, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class Cell:
    """Each field is a key of the cell file, a launch argument and a node parameter. Defaults suit a real FR3."""

    namespace: str = _setting("", "Of the driver and of our nodes")
    peers: str = _setting("", "The other machines' addresses, separated by semicolons; empty keeps your ROS settings")
    robot_type: str = _setting(franka.ROBOT, f"Decides the joint limits: {', '.join(franka.MODELS)}")
    joint_prefix: str = _setting("", "The joints' names before 1 to 7; empty for ROBOT_TYPE_joint")
    base_frame: str = _setting("", "Empty for ROBOT_TYPE_link0")
    mode: str = _setting("joint", "joint for a trajectory controller, or cartesian for an impedance controller")
    controller: str = _setting("", "Empty for ROBOT_TYPE_arm_controller, or cartesian_impedance_controller")
    gripper: str = _setting("franka_gripper", "The gripper's node, which prefixes its actions")
    arm_state_topic: str = _setting(names.ARM_STATE, "The arm's own JointState, not the merged one")
    broadcaster: str = _setting("franka_robot_state_broadcaster", "Gives force and mode; none if the driver has none")
    hardware_component: str = _setting("FrankaHardwareInterface", "What recovery activates")
    colour_topic: str = _setting(names.COLOUR, "The camera's Image topic")
    depth_topic: str = _setting(names.DEPTH, "Its depth, aligned to the colour")
    camera_info_topic: str = _setting(names.CAMERA_INFO, "Its CameraInfo")
    calibration: str = _setting("", "A file from `trajskill calibrate`; empty reads the camera's pose from /tf_static")
    table_height: float = _setting(0.0, "In the base frame; no link goes below it")
    workspace_min: tuple[float, ...] = _setting((0.24, -0.48, 0.012), "The least x, y and z of the tool")
    workspace_max: tuple[float, ...] = _setting((0.76, 0.48, 0.55), "The greatest x, y and z of the tool")
    speed: float = _setting(0.5, "Fraction of full speed, 0.8 m/s, once a demonstration has run slowly")
    max_force: float = _setting(25.0, "Newtons of external force that stop the arm; keep it below the reflex's")
    state_timeout: float = _setting(0.07, "Seconds without arm state that stop the arm")
    camera_timeout: float = _setting(0.22, "Seconds without a new picture that stop the arm")
    client_timeout: float = _setting(1.0, "Seconds without a sign of the goal's sender that stop the arm")

    def __post_init__(self) -> None:
        corners = self.workspace_min, self.workspace_max
        positive = self.max_force, self.state_timeout, self.camera_timeout, self.client_timeout
        rules = {
            f"robot_type is one of {', '.join(franka.MODELS)}, not {self.robot_type!r}": self.robot_type
            in franka.MODELS,
            f"mode is joint or cartesian, not {self.mode!r}": self.mode in ("joint", "cartesian"),
            "speed is from 0.05 to 1": 0.05 <= self.speed <= 1,
            "table_height is in metres, within 1 of the base": abs(self.table_height) < 1,
            "max_force and the timeouts are above 0": all(0 < value < math.inf for value in positive),
            "workspace_min and workspace_max are [x, y, z] in metres, the first below the second": (
                [len(corner) for corner in corners] == [3, 3]
                and all(-2 < a < b < 2 for a, b in zip(*corners, strict=True))
            ),
        }
        named = {"namespace": self.namespace.strip("/") or "none", "controller": self.arm_controller}
        for name in ("gripper", "broadcaster", "arm_state_topic", "colour_topic", "depth_topic", "camera_info_topic"):
            named[name] = getattr(self, name)
        rules |= {
            f"{name} is a ROS name, not {value!r}": bool(_ROS_NAME.fullmatch(value)) for name, value in named.items()
        }
        for rule, kept in rules.items():
            if not kept:
                raise InputError(f"A cell setting is wrong: {rule}.")

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Cell":
        """From values of any type that spells the right one, as files and command lines give them."""
        defaults = vars(cls())
        typed: dict[str, Any] = {}
        for name, value in settings.items():
            if name not in defaults:
                raise InputError(f"{name!r} is not a cell setting. Choose from {', '.join(defaults)}.")
            try:
                if isinstance(defaults[name], tuple):
                    typed[name] = tuple(map(float, yaml.safe_load(value) if isinstance(value, str) else value))
                else:
                    typed[name] = type(defaults[name])("" if value is None else value)
            except (TypeError, ValueError, yaml.YAMLError) as error:
                raise InputError(f"{name} is {value!r}. Give a value like {cls().settings()[name]}.") from error
        return cls(**typed)

    @classmethod
    def load(
        cls, path: Path | None, overrides: Mapping[str, Any] | None = None, defaults: Mapping[str, Any] | None = None
    ) -> "Cell":
        """A cell file, if there is one. Its `calibration` is relative to it."""
        settings = read_settings(path, "cell file") if path else {}
        return cls.of({**(defaults or {}), **settings, **(overrides or {})})

    def settings(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()}

    @property
    def joints(self) -> list[str]:
        return [f"{self.joint_prefix or self.robot_type + '_joint'}{index}" for index in range(1, 8)]

    @property
    def base(self) -> str:
        return self.base_frame or f"{self.robot_type}_link0"

    @property
    def arm_controller(self) -> str:
        usual = f"{self.robot_type}_arm_controller" if self.mode == "joint" else "cartesian_impedance_controller"
        return self.controller or usual

    @property
    def has_broadcaster(self) -> bool:
        return self.broadcaster != "none"


DESCRIPTIONS = {setting.name: setting.metadata["description"] for setting in fields(Cell)}
NODE_SETTINGS = tuple(DESCRIPTIONS)[2:]
"""All but those that ROS itself takes."""
NAMING = NODE_SETTINGS[: NODE_SETTINGS.index("calibration")]
"""Those that describe the drivers, which the simulator follows too."""
