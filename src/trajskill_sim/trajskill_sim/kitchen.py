"""The kitchen in MuJoCo: contact physics, with an arm and a gripper that take franka_ros2's commands."""

from collections.abc import Iterable

import mujoco
import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.board import Board
from trajskill_core.camera import Frame
from trajskill_core.trajectory import Trajectory
from trajskill_sim import arm, mjcf
from trajskill_sim.any_kitchen import AnyKitchen
from trajskill_sim.rendering import Capsule, Renderer
from trajskill_sim.scene import Item, Scene
from trajskill_sim.sensor import Sensor

_BRAKES = 3000.0, 30.0
"""A braked joint's damping and armature. Contacts are solved as if the damping were explicit: without that inertia,
they would hurl a held object away, and MuJoCo would reset the scene."""


class Kitchen(AnyKitchen):
    def __init__(
        self, scene: Scene, joints: Array = franka.HOME, size: tuple[int, int] | None = None, board: Board | None = None
    ) -> None:
        """With a `board`, the hand carries it, for calibration."""
        self.scene = scene
        self.model = mjcf.build_model(scene, board)
        self._arm_bodies = self.model.body_rootid == self.model.body("link1").id
        self.data = mujoco.MjData(self.model)
        self._renderer = Renderer(self.model, camera := scene.camera.resized(size or scene.camera.size))
        self._sensor = None if scene.world is None else Sensor(camera, scene.world, scene.seed)
        self.reset(joints)

    def close(self) -> None:
        self._renderer.close()

    def reset(self, joints: Array = franka.HOME) -> None:
        time = self.time
        mujoco.mj_resetData(self.model, self.data)
        self.data.time = time
        self.data.qpos[:9] = self.data.ctrl[:] = [*joints, franka.MAX_WIDTH / 2, franka.MAX_WIDTH / 2]
        mujoco.mj_forward(self.model, self.data)
        self._trajectory = Trajectory.hold(joints, time)
        self._fingers = arm.FingerDrive()

    @property
    def time(self) -> float:
        return float(self.data.time)

    def set_time(self, seconds: float) -> None:
        self.data.time = seconds

    @property
    def joints(self) -> Array:
        return self.data.qpos[:7].copy()

    @property
    def width(self) -> float:
        return float(self.data.qpos[7] + self.data.qpos[8])

    @property
    def velocities(self) -> Array:
        return self.data.qvel[:7].copy()

    @property
    def force(self) -> Array:
        """(3,) newtons that contacts and `push` put on the arm, at this instant."""
        mujoco.mj_rnePostConstraint(self.model, self.data)
        return self.data.cfrc_ext[self._arm_bodies, 3:].sum(axis=0)

    def set_braked(self, braked: bool) -> None:
        free = mjcf.JOINT_FRICTION, mjcf.JOINT_ARMATURE
        self.model.dof_damping[:7], self.model.dof_armature[:7] = _BRAKES if braked else free

    def push(self, force: Array) -> None:
        self.data.body("hand").xfrc_applied[:3] = force

    def advance(self, seconds: float) -> None:
        steps = round(seconds / arm.TIMESTEP)
        elapsed = self.time - self._trajectory.start
        position, velocity = self._trajectory.sample(elapsed + arm.TIMESTEP * np.arange(steps))
        control = self.data.ctrl
        for target in position + velocity * (arm.DAMPING / arm.STIFFNESS):
            control[:7] = target
            if self._fingers.moving:
                self._fingers.advance(self.width, self.time, arm.TIMESTEP)
                control[7:] = self._fingers.target
            mujoco.mj_step(self.model, self.data)

    def render(self, extras: Iterable[Capsule] = ()) -> Frame:
        frame = self._renderer.render(self.data, extras)
        return self._sensor(frame) if self._sensor else frame

    def pose(self, item: Item) -> tuple[Array, Array]:
        body = self.data.body(item.kind.name)
        return body.xpos.copy(), body.xmat.reshape(3, 3).copy()

    def place(self, item: Item, position: Array, yaw: float | None = None) -> None:
        joint = self.data.joint(self.model.body(item.kind.name).jntadr[0])
        joint.qpos[:3], joint.qvel[:] = position, 0
        if yaw is not None:
            joint.qpos[3:] = [np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]
        mujoco.mj_kinematics(self.model, self.data)

    def touches_robot(self, item: Item) -> bool:
        bodies = self.model.body_rootid[self.model.geom_bodyid[self.data.contact.geom]]
        pair = (self.model.body(item.kind.name).id, self.model.body("link1").id)
        return bool(((bodies == pair[0]).any(axis=1) & (bodies == pair[1]).any(axis=1)).any())

    def set_slippery(self, slippery: bool) -> None:
        for finger in ("finger0", "finger1"):
            self.model.geom_conaffinity[self.model.geom_bodyid == self.model.body(finger).id] = not slippery
