"""A scene as a MuJoCo model."""

from collections.abc import Iterable
from functools import cache

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from trajskill_core import franka
from trajskill_core.board import Board
from trajskill_sim import arm, decor
from trajskill_sim.catalogue import Shape
from trajskill_sim.scene import CAMERA_FOVY, Item, Scene

JOINT_FRICTION, JOINT_ARMATURE = 0.3, 0.1
_ROBOT = 'contype="0" conaffinity="1"'  # touches the world, but not itself
_GHOST = 'contype="0" conaffinity="0"'


def _text(values: Iterable[float]) -> str:
    return " ".join(f"{value:.6g}" for value in values)


def _quat(matrix: np.ndarray) -> str:
    return _text(Rotation.from_matrix(matrix).as_quat(scalar_first=True))


@cache
def _meshes() -> dict[str, bytes]:
    return {f"{name}.stl": arm.mesh_file(name).read_bytes() for name in arm.MESHES}


def _geom(shape: Shape, colour: Iterable[float], extra: str = "") -> str:
    return (
        f'<geom type="{shape.kind}" size="{_text(shape.size)}" pos="{_text(shape.position)}" '
        f'euler="{_text(shape.euler)}" rgba="{_text(shape.colour or colour)} 1" '
        + (f"{extra}/>" if shape.solid else f'{_GHOST} mass="0"/>')
    )


def _item(item: Item) -> str:
    """Foods and the obstacle are free bodies; destinations stand fast."""
    kind = item.kind
    extra = f'mass="{kind.mass / max(sum(shape.solid for shape in kind.shapes), 1)}"'
    geoms = "".join(_geom(shape, item.colour, extra) for shape in kind.shapes)
    joint = "" if kind.floor else "<freejoint/>"
    return f'<body name="{kind.name}" pos="{_text(item.position)}" euler="{item.yaw} 0 0">{joint}{geoms}</body>'


@cache
def _arm(carried: str) -> str:
    white, pads = f'rgba="{_text(arm.WHITE)} 1"', "".join(_geom(pad, (), f'mass="0.01" {_ROBOT}') for pad in arm.FINGER)
    slide = f'type="slide" axis="0 1 0" range="0 {franka.MAX_WIDTH / 2}" armature="1" damping="{arm.GRIP_DAMPING}"'
    fingers = "".join(
        f"""<body name="finger{index}" pos="0 0 {franka.FINGER_OFFSET}" euler="{index * np.pi} 0 0" gravcomp="1">
        <joint name="{name}" {slide}/>{pads}</body>"""
        for index, name in enumerate(franka.FINGER_NAMES)
    )
    chain = f"""<body name="hand" pos="0 0 {franka.FLANGE_OFFSET}" euler="{franka.HAND_YAW} 0 0" gravcomp="1">
        <geom type="mesh" mesh="hand" mass="0.7" {white} {_ROBOT}/>{_geom(arm.COLLAR, ())}
        <site name="tcp" pos="0 0 {franka.TCP_OFFSET}" group="5"/>{fingers}{carried}</body>"""
    for link in reversed(range(7)):
        pose = franka.PARENT_FROM_JOINT[link]
        cap = _geom(arm.CAPS[link + 1], ()) if link + 1 in arm.CAPS else ""
        chain = f"""<body name="link{link + 1}" pos="{_text(pose[:3, 3])}" quat="{_quat(pose[:3, :3])}" gravcomp="1">
        <joint name="{franka.JOINT_NAMES[link]}" range="{franka.POSITION_MIN[link]} {franka.POSITION_MAX[link]}"
            armature="{JOINT_ARMATURE}" damping="{JOINT_FRICTION}"/>
        <geom type="mesh" mesh="link{link + 1}" mass="{arm.LINK_MASS[link]}" {white} {_ROBOT}/>
        {cap}{chain}</body>"""
    return f'<geom type="mesh" mesh="link0" {white} {_GHOST}/>{chain}'


def _actuators() -> str:
    joints = "".join(
        f'<position joint="{name}" kp="{kp}" kv="{kv}" forcerange="{-torque} {torque}"/>'
        for name, kp, kv, torque in zip(franka.JOINT_NAMES, arm.STIFFNESS, arm.DAMPING, franka.TORQUE_MAX, strict=True)
    )
    grip = f'kp="{arm.GRIP_STIFFNESS}" forcerange="{-arm.GRIP_FORCE} {arm.GRIP_FORCE}"'
    return joints + "".join(f'<position joint="{name}" {grip}/>' for name in franka.FINGER_NAMES)


def _board(board: Board) -> tuple[str, str, dict[str, bytes]]:
    """The geom of a calibration board beside the hand, its assets and their files."""
    width, height = board.sheet_size
    place = 'pos="0.05 0.004 0.12" xyaxes="0 -1 0 -0.5 0 -1"'
    geom = f'<geom type="box" size="{width / 2} {height / 2} 0.001" {place} material="board" mass="0" {_GHOST}/>'
    assets = '<texture name="board" type="2d" file="board.png"/><material name="board" texture="board" emission="0.3"/>'
    return (
        geom,
        assets,
        {"board.png": cv2.imencode(".png", cv2.cvtColor(board.sheet(48), cv2.COLOR_GRAY2BGR))[1].tobytes()},
    )


def build_model(scene: Scene, board: Board | None = None) -> mujoco.MjModel:
    """The arm's 7 joints and 2 fingers come first in `qpos` and `ctrl`."""
    look = decor.Decor.draw(scene.seed, scene.world)
    width, height = scene.camera.size
    carried, board_assets, board_files = _board(board) if board else ("", "", {})
    eye = scene.camera.base_from_camera[:3, :3] * [1, -1, -1]  # MuJoCo's cameras look along -z, with y up
    xml = f"""<mujoco model="kitchen">
    <compiler angle="radian" eulerseq="zyx"/>
    <option timestep="{arm.TIMESTEP}" integrator="implicitfast" cone="elliptic" impratio="5" tolerance="1e-6"/>
    <size memory="4M"/>
    <statistic extent="1"/>
    <visual>
        <global offwidth="{width}" offheight="{height}"/>
        <quality shadowsize="0" offsamples="0" numslices="12" numstacks="6" numquads="1"/>
        <map znear="0.1" zfar="6"/>
        <headlight ambient="{_text(look.ambient)}" diffuse="{_text([decor.HEADLIGHT] * 3)}" specular="0 0 0"/>
    </visual>
    <default><geom condim="6" friction="1 0.01 0.002" solref="0.01 1" solimp="0.95 0.99 0.001"/></default>
    <asset>
        {"".join(f'<mesh name="{name}" file="{name}.stl" smoothnormal="true"/>' for name in arm.MESHES)}
        <texture name="counter" type="2d" file="counter.png"/><material name="counter" texture="counter"/>
        <texture name="tiles" type="2d" file="tiles.png"/>
        <material name="tiles" texture="tiles" texrepeat="18 10" emission="0.15"/>
        {board_assets}
    </asset>
    <worldbody>
        <light directional="true" castshadow="false" dir="{_text(look.sun_direction)}"
            diffuse="{_text(look.sun)}" specular="0.1 0.1 0.1"/>
        <camera pos="{_text(scene.camera.position)}" quat="{_quat(eye)}" fovy="{CAMERA_FOVY}"/>
        <geom name="counter" type="plane" size="0.7 1.4 1" pos="0.45 0 0" material="counter"/>
        <geom type="plane" size="1.4 0.4 1" pos="{decor.WALL_X} 0 0.4" xyaxes="0 1 0 0 0 1" material="tiles" {_GHOST}/>
        {"".join(_geom(shape, ()) for shape in look.fittings)}
        {_arm(carried)}
        {"".join(_item(item) for item in scene.loose)}
    </worldbody>
    <equality><joint joint1="{franka.FINGER_NAMES[0]}" joint2="{franka.FINGER_NAMES[1]}" solref="0.01 1"/></equality>
    <actuator>{_actuators()}</actuator>
    </mujoco>"""
    return mujoco.MjModel.from_xml_string(xml, _meshes() | look.textures | board_files)
