"""The kitchen in Gazebo, behind the same interface as MuJoCo's."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.camera import Frame
from trajskill_core.errors import UnavailableError
from trajskill_core.trajectory import Trajectory
from trajskill_sim import arm
from trajskill_sim.any_kitchen import AnyKitchen
from trajskill_sim.catalogue import Shape
from trajskill_sim.gazebo import sdf
from trajskill_sim.gazebo.process import Gazebo
from trajskill_sim.rendering import Capsule
from trajskill_sim.scene import Item, Scene

_GRAVITY = 9.8
_FINGER_STEPS = 3  # between looks at moving fingers
_AWAY = [0.0, 0, -5, 1, 0, 0, 0]


def _jacobians(joints: Array) -> tuple[Array, Array]:
    """How each link's mass (..., 7 joints, 7 links, 3) moves and turns with each joint."""
    frames = franka.forward(joints)
    centres, axes = frames[..., :7, :3, 3].copy(), frames[..., :7, None, :3, 2] * np.triu(np.ones((7, 7)))[..., None]
    centres[..., 6, :] += 0.11 * frames[..., 6, :3, 2]
    return np.cross(axes, centres[..., None, :, :] - frames[..., :7, None, :3, 3]), axes


def _weight(joints: Array) -> Array:
    """The torques that hold the arm up, which a real one adds by itself."""
    return _GRAVITY * _jacobians(joints)[0][..., 2] @ sdf.MASSES


class GazeboKitchen(AnyKitchen):
    """Every picture takes a step or two of simulated time."""

    def __init__(self, scene: Scene, size: tuple[int, int] | None = None) -> None:
        self.scene, self._camera, self._time = scene, scene.camera.resized(size or scene.camera.size), 0.0
        self._loose = [item for item in scene.loose if not item.kind.floor]
        self._props: dict[tuple[Any, ...], str] = {}
        self._shown, self._push, self._slippery = set[str](), np.zeros(3), False
        self._poses: dict[str, list[float]] = {}
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="trajskill-gazebo-")))
            self._gazebo = Gazebo(
                sdf.write_world(scene, self._camera, folder),
                joints=franka.JOINT_NAMES + franka.FINGER_NAMES,
                stiffness=[*arm.STIFFNESS.tolist(), *[arm.GRIP_STIFFNESS] * 2],
                limits=[*(2 * franka.TORQUE_MAX).tolist(), *[arm.GRIP_FORCE] * 2],  # the joints' damping takes half
                inertia={item.kind.name: sdf.inertia_of(item).min() for item in self._loose},
            )
            stack.callback(self._gazebo.close)
            self.reset()
            if not any(self._step(1, picture=0.25) for _ in range(240)):
                raise UnavailableError("Gazebo's camera gives no picture. Install EGL: apt-get install libegl-mesa0")
            self._closing = stack.pop_all()

    def close(self) -> None:
        self._closing.close()

    def _step(self, steps: int, **request: Any) -> bytes:
        elapsed = self._time - self._trajectory.start
        position, velocity = self._trajectory.sample(elapsed + arm.TIMESTEP * np.arange(steps))
        servos = position + (velocity * arm.DAMPING + _weight(position)) / arm.STIFFNESS
        fingers = franka.MAX_WIDTH / 2 if self._slippery else self._fingers.target
        targets, poses, self._poses = np.column_stack([servos, np.full((steps, 2), fingers)]), self._poses, {}
        held = [item.kind.name for item in self._loose if item.kind.name in poses]
        self._state, pictures = self._gazebo.ask(
            targets=targets.tolist(), poses=poses, held=held, push=self._push.tolist(), **request
        )
        self._time += steps * arm.TIMESTEP
        return pictures

    def reset(self, joints: Array = franka.HOME) -> None:
        self._trajectory, self._fingers = Trajectory.hold(joints, self._time), arm.FingerDrive()
        for _ in range(2):
            for item in self._loose:
                self.place(item, item.position, item.yaw)
            self._step(1, reset=[*joints, *[franka.MAX_WIDTH / 2] * 2])
        self._step(2)

    def set_time(self, seconds: float) -> None:
        self._time = seconds

    @property
    def time(self) -> float:
        return self._time

    @property
    def joints(self) -> Array:
        return np.array(self._state["positions"][:7])

    @property
    def velocities(self) -> Array:
        return np.array(self._state["velocities"][:7])

    @property
    def width(self) -> float:
        return 0.0 if self._slippery and self._fingers.target < 0.001 else sum(self._state["positions"][7:])

    @property
    def force(self) -> Array:
        """As a Franka estimates it: from the servos' torque that the arm's own motion does not account for."""
        (position, velocity, _), (moving, turning) = (
            self._trajectory.at(self._time - arm.TIMESTEP),
            _jacobians(self.joints),
        )
        mass = np.einsum("ilx,l,jlx->ij", moving, sdf.MASSES, moving) + sdf.INERTIA * np.einsum(
            "ilx,jlx->ij", turning, turning
        )
        acceleration = (self.velocities - self._state["earlier_velocities"][:7]) / arm.TIMESTEP
        servos = arm.STIFFNESS * (position - self.joints + arm.TIMESTEP * self.velocities) + arm.DAMPING * (
            velocity - self.velocities
        )
        return np.linalg.lstsq(np.hstack([moving[:, 6], turning[:, 6]]), mass @ acceleration - servos, rcond=0.02)[0][
            :3
        ]

    def advance(self, seconds: float) -> None:
        left = round(seconds / arm.TIMESTEP)
        while left > 0:
            steps = min(left, _FINGER_STEPS) if self._fingers.moving else left
            if self._fingers.moving:
                self._fingers.advance(self.width, self._time, steps * arm.TIMESTEP)
            self._step(steps)
            left -= steps

    def set_braked(self, braked: bool) -> None:
        """The driver has the servos hold the arm where it is, and here nothing else does."""

    def push(self, force: Array) -> None:
        self._push = force

    def set_slippery(self, slippery: bool) -> None:
        self._slippery = slippery

    def _pose_props(self, extras: Iterable[Capsule]) -> list[str]:
        """Gives the models that have to be made first. A capsule keeps the length that it first had."""
        shown, new = set[str](), []
        for index, capsule in enumerate(extras):
            along = capsule.end - capsule.start
            if (key := (index, capsule.radius, *capsule.colour)) not in self._props:
                self._props[key] = f"prop{len(self._props)}"
                size = capsule.radius, float(np.linalg.norm(along)) / 2
                new.append(
                    sdf.prop(self._props[key], Shape("capsule", size, colour=tuple(capsule.colour), solid=False))
                )
            turn = Rotation.from_euler(
                "ZY", [np.arctan2(along[1], along[0]), np.arctan2(np.hypot(*along[:2]), along[2])]
            )
            self._poses[self._props[key]] = [*(capsule.start + along / 2), *turn.as_quat(scalar_first=True)]
            shown.add(self._props[key])
        self._poses |= dict.fromkeys(self._shown - shown, _AWAY)
        self._shown = shown
        return new

    def render(self, extras: Iterable[Capsule] = ()) -> Frame:
        if new := self._pose_props(extras):
            poses = dict(self._poses)
            self._step(2, create=new)
            self._poses = poses
        for _ in range(3):
            if pictures := self._step(1, picture=10.0):
                break
        else:
            raise UnavailableError("Gazebo's camera has stopped giving pictures.")
        width, height = self._camera.size
        colour = np.frombuffer(pictures, np.uint8, 3 * width * height).reshape(height, width, 3)
        metres = np.frombuffer(pictures, np.float32, offset=colour.size).reshape(height, width)
        return Frame(
            colour.copy(), np.nan_to_num(1000 * metres + 0.5, posinf=0, neginf=0).astype(np.uint16), self._camera
        )

    def pose(self, item: Item) -> tuple[Array, Array]:
        if item.kind.floor:
            return item.position, Rotation.from_euler("z", item.yaw).as_matrix()
        pose = self._poses.get(item.kind.name) or self._state["poses"][item.kind.name]
        return np.array(pose[:3]), Rotation.from_quat(pose[3:], scalar_first=True).as_matrix()

    def place(self, item: Item, position: Array, yaw: float | None = None) -> None:
        turn = Rotation.from_matrix(self.pose(item)[1]) if yaw is None else Rotation.from_euler("z", yaw)
        self._poses[item.kind.name] = [*map(float, position), *turn.as_quat(scalar_first=True)]

    def touches_robot(self, item: Item) -> bool:
        """Judged by distance: its origin is within its own reach of the fingertips."""
        gap = self.pose(item)[0] - franka.forward(self.joints)[7, :3, 3]
        return bool(np.hypot(*gap[:2]) < item.kind.radius + 0.012 and abs(gap[2]) < item.kind.rest + 0.012)
