"""The simulated cell: contact physics, with an arm and a gripper that take franka_ros2's commands."""

from collections.abc import Iterable
from typing import Self

import mujoco
import numpy as np

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.board import Board
from trajskill_core.camera import Frame
from trajskill_core.trajectory import Trajectory
from trajskill_sim import mjcf
from trajskill_sim.rendering import Capsule, Renderer
from trajskill_sim.scene import Item, Scene

_BRAKES = 3000.0
_STALL = 0.004
"""How far the fingers' servo target runs past them before they count as stopped by something."""


class Kitchen:
    def __init__(
        self, scene: Scene, joints: Array = franka.HOME, size: tuple[int, int] | None = None, board: Board | None = None
    ) -> None:
        """With a `board`, the hand carries it, for calibration."""
        self.scene = scene
        self.model = mjcf.build_model(scene, board)
        self._arm_bodies = self.model.body_rootid == self.model.body("link1").id
        self.data = mujoco.MjData(self.model)
        self._renderer = Renderer(self.model, scene.camera.resized(size or scene.camera.size))
        self.reset(joints)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._renderer.close()

    def reset(self, joints: Array = franka.HOME) -> None:
        """Put everything back where the scene has it. The clock runs on."""
        time = self.time
        mujoco.mj_resetData(self.model, self.data)
        self.data.time = time
        self.data.qpos[:9] = self.data.ctrl[:] = [*joints, franka.MAX_WIDTH / 2, franka.MAX_WIDTH / 2]
        mujoco.mj_forward(self.model, self.data)
        self._trajectory = Trajectory.hold(joints, time)
        self._finger_goal, self._finger_speed = franka.MAX_WIDTH / 2, 0.0
        self.gripper_busy_until = -np.inf

    @property
    def time(self) -> float:
        return float(self.data.time)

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

    @property
    def fingers_moving(self) -> bool:
        return self.gripper_busy_until == np.inf

    def follow(self, trajectory: Trajectory) -> None:
        """Replace the reference that the joints' servos track."""
        self._trajectory = trajectory

    def set_braked(self, braked: bool) -> None:
        self.model.dof_damping[:7] = _BRAKES if braked else mjcf.JOINT_FRICTION

    def push(self, force: Array) -> None:
        """Press on the hand from outside, until told otherwise."""
        self.data.body("hand").xfrc_applied[:3] = force

    def move_fingers(self, width: float, speed: float = 0.1) -> None:
        """Drive the fingers towards `width`. They keep squeezing whatever stops them."""
        self.data.ctrl[7:] = self.width / 2
        self._finger_goal, self._finger_speed = width / 2, speed / 2
        self.gripper_busy_until = np.inf

    def advance(self, seconds: float) -> None:
        steps = round(seconds / mjcf.TIMESTEP)
        elapsed = self.time - self._trajectory.start
        position, velocity = self._trajectory.sample(elapsed + mjcf.TIMESTEP * np.arange(steps))
        control = self.data.ctrl
        for target in position + velocity * (mjcf.DAMPING / mjcf.STIFFNESS):
            control[:7] = target
            if self.fingers_moving:
                self._drive_fingers()
            mujoco.mj_step(self.model, self.data)

    def _drive_fingers(self) -> None:
        control, stride = self.data.ctrl, self._finger_speed * mjcf.TIMESTEP
        control[7:] = target = control[7] + max(-stride, min(stride, self._finger_goal - control[7]))
        if abs(target - self._finger_goal) < 1e-9 or abs(target - self.width / 2) > _STALL:
            control[7:] = self._finger_goal
            self.gripper_busy_until = self.time

    def render(self, extras: Iterable[Capsule] = ()) -> Frame:
        return self._renderer.render(self.data, extras)

    def pose(self, item: Item) -> tuple[Array, Array]:
        """True position and rotation matrix: for training data and scoring only."""
        body = self.data.body(item.kind.name)
        return body.xpos.copy(), body.xmat.reshape(3, 3).copy()

    def place(self, item: Item, position: Array, yaw: float | None = None) -> None:
        """Put a food somewhere, at rest: the work of a demonstrator or a disturbance."""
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
        """While slippery, the fingers hold nothing: a way to drop what they carry."""
        for finger in ("finger0", "finger1"):
            self.model.geom_conaffinity[self.model.geom_bodyid == self.model.body(finger).id] = not slippery
