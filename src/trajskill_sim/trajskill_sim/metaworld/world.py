"""One MetaWorld task behind our action convention and camera."""

import warnings
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import mujoco
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import Camera, Frame
from trajskill_core.errors import InputError
from trajskill_core.robot import CLOSE, STATE_NAMES, TOOL, WIDTH
from trajskill_sim.rendering import Capsule, Renderer

try:
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS
    from metaworld.policies import ENV_POLICY_MAP
except ImportError as error:
    raise InputError("MetaWorld is not installed. In a clone, run: pip install '.[metaworld]'") from error

ROBOT = "sawyer"
REPEAT = 2
"""MetaWorld steps for which each action is held."""
RATE_HZ = 80 // REPEAT
PERIODS = 500 // REPEAT
CAMERA_SIZE, CAMERA_FOVY = (384, 256), 48.0
_FULL_STEP = 0.1
"""A setpoint this far from the hand is MetaWorld's largest action."""
_HIDDEN_GROUP = 5


@dataclass(frozen=True)
class Sight:
    """All that a policy is given: a colour picture, and `obs[:4]` in the tool and width of a state vector."""

    frame: Frame
    state: Array
    holding: bool = False  # MetaWorld's observation does not say


class World:
    def __init__(self, task: str) -> None:
        self.task, self._env = task, ALL_V3_ENVIRONMENTS[f"{task}-v3"]()
        env, model = self._env, self._env.model
        # What `set_task` does, except that the layout comes from a seed. The experts need to see the goal.
        env._set_task_called, env._partially_observable = True, False
        env._freeze_rand_vec, env.seeded_rand_vec = False, True
        del env.sawyer_observation_space
        self._placement = model.body_pos.copy(), model.site_pos.copy()
        self._renderer = Renderer(model, self._aim_camera(), model.camera("corner4").id, depth=False)
        self.truth, self.succeeded = np.zeros(39), False
        self._sight: Sight | None = None

    def _aim_camera(self) -> Camera:
        """`corner4`, turned upright and narrowed to the table."""
        model, rotation = self._env.model, np.empty(9)
        view, (width, height) = model.camera("corner4"), CAMERA_SIZE
        mujoco.mju_mulQuat(view.quat, view.quat.copy(), np.array([0.0, 0, 0, 1]))
        mujoco.mju_quat2Mat(rotation, view.quat)
        view.fovy, model.vis.quality.offsamples, model.vis.quality.shadowsize = CAMERA_FOVY, 0, 0
        model.vis.global_.offwidth, model.vis.global_.offheight = CAMERA_SIZE
        pose, focal = np.eye(4), height / 2 / np.tan(np.radians(CAMERA_FOVY / 2))
        pose[:3, :3], pose[:3, 3] = rotation.reshape(3, 3) * [1, -1, -1], view.pos
        self.camera = Camera(CAMERA_SIZE, np.array([focal, focal, (width - 1) / 2, (height - 1) / 2]), pose)
        return self.camera

    def close(self) -> None:
        self._renderer.close()

    def reset(self, seed: int) -> None:
        """The seed's layout, whatever ran before."""
        env = self._env
        env.model.body_pos[:], env.model.site_pos[:] = self._placement
        mujoco.mj_resetData(env.model, env.data)
        env.seed(seed)
        env.reset()
        mujoco.mj_forward(env.model, env.data)
        self.truth, self.succeeded, self._sight = env._get_obs(), False, None

    def step(self, action: Array) -> None:
        command = np.append((action[:3] - self.truth[:3]) / _FULL_STEP, 2 * action[CLOSE] - 1).clip(-1, 1)
        for _ in range(REPEAT):
            self.step_once(command)

    def step_once(self, command: Array) -> None:
        """One of MetaWorld's own steps, with its own action."""
        self.truth, *_, info = self._env.step(command)
        self.succeeded |= bool(info["success"])
        self._sight = None

    def action_for(self, command: Array) -> Array:
        """MetaWorld's action in our convention."""
        command = command.clip(-1, 1)
        return np.array([*(self.truth[:3] + _FULL_STEP * command[:3]), 0, (command[3] + 1) / 2, 0])

    def landmarks(self) -> Array:
        """(3, 3) true positions of the object, a second one (or the first again) and the goal: training labels."""
        first, second = self.truth[4:7], self.truth[11:14]
        return np.array([first, second if self.task.startswith("stick") else first, self.truth[-3:]])

    def state(self) -> Array:
        state = np.zeros(len(STATE_NAMES))
        state[TOOL][:3], state[WIDTH] = self.truth[:3], 0.1 * self.truth[3]
        return state

    def look(self) -> Sight:
        self._sight = self._sight or Sight(self._render(), self.state())
        return self._sight

    def snapshot(self) -> Array:
        return self._env.data.qpos.copy()

    def show(self, snapshot: Array, extras: Iterable[Capsule] = ()) -> Frame:
        """The picture of an earlier moment. The episode cannot go on afterwards."""
        self._env.data.qpos[:] = snapshot
        mujoco.mj_kinematics(self._env.model, self._env.data)
        return self._render(extras)

    def show_without_robot(self, snapshot: Array, extras: Iterable[Capsule]) -> Frame:
        model = self._env.model
        robot, groups = model.body_rootid == model.body("base").id, (model.geom_group.copy(), model.site_group.copy())
        model.geom_group[robot[model.geom_bodyid]] = model.site_group[robot[model.site_bodyid]] = _HIDDEN_GROUP
        frame = self.show(snapshot, extras)
        model.geom_group[:], model.site_group[:] = groups
        return frame

    def _render(self, extras: Iterable[Capsule] = ()) -> Frame:
        for site in self._env._target_site_config:  # some tasks leave their marker where an earlier layout had it
            self._env._set_pos_site(*site)
        return self._renderer.render(self._env.data, extras)


def scripted_command(task: str, truth: Array) -> Array:
    """The action of MetaWorld's own expert."""
    with warnings.catch_warnings(action="ignore"):  # they warn whenever they saturate
        expert: Any = ENV_POLICY_MAP[f"{task}-v3"]
        return np.array(expert().get_action(truth.copy()), float)


_open = ExitStack()


@lru_cache(maxsize=1)
def world_of(task: str) -> World:
    """This process's one open world: building one takes as long as several episodes."""
    _open.close()
    return _open.enter_context(closing(World(task)))
