"""A MuJoCo model's RGB-D camera."""

import atexit
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import mujoco
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import Camera, Frame


@dataclass(frozen=True)
class Capsule:
    """A piece of a demonstrator: seen by the camera, unknown to the physics."""

    start: Array
    end: Array
    radius: float
    colour: Array


@cache
def _gl_context(_thread: int) -> mujoco.GLContext:
    """Shared by a thread's renderers, which draw into buffers of their own: a GPU's contexts are slow to make."""
    context = mujoco.GLContext(16, 16)
    atexit.register(_gl_context.cache_clear)  # last in, so that it is freed before MuJoCo closes the display
    return context


class Renderer:
    """Renders colour and depth in one pass. Use it from the thread that made it."""

    def __init__(self, model: mujoco.MjModel, camera: Camera, index: int = 0, depth: bool = True) -> None:
        self._model, self._camera, self._depth = model, camera, depth
        self._thread = threading.get_ident()
        _gl_context(self._thread).make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._scene, self._options, self._view = mujoco.MjvScene(model, 400), mujoco.MjvOption(), mujoco.MjvCamera()
        self._view.type, self._view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, index
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._scene.flags[flag] = False

    def render(self, data: mujoco.MjData, extras: Iterable[Capsule] = ()) -> Frame:
        scene, (width, height) = self._scene, self._camera.size
        mujoco.mjv_updateScene(self._model, data, self._options, None, self._view, mujoco.mjtCatBit.mjCAT_ALL, scene)
        for capsule in extras:
            geom, kind = scene.geoms[scene.ngeom], mujoco.mjtGeom.mjGEOM_CAPSULE
            colour = np.append(capsule.colour, 1).astype(np.float32)
            mujoco.mjv_initGeom(geom, kind, np.zeros(3), np.zeros(3), np.eye(3).ravel(), colour)
            mujoco.mjv_connector(geom, kind, capsule.radius, capsule.start, capsule.end)
            scene.ngeom += 1
        _gl_context(self._thread).make_current()
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        colour, buffer = np.empty((height, width, 3), np.uint8), np.empty((height, width), np.float32)
        viewport = mujoco.MjrRect(0, 0, width, height)
        mujoco.mjr_render(viewport, scene, self._context)
        mujoco.mjr_readPixels(colour, buffer if self._depth else None, viewport, self._context)
        if not self._depth:
            return Frame(colour[::-1].copy(), np.zeros((height, width), np.uint16), self._camera)
        near, far = self._model.vis.map.znear, self._model.vis.map.zfar
        depth_mm = 1000 * near / (1 - buffer[::-1] * (1 - near / far)) + 0.5
        return Frame(colour[::-1].copy(), depth_mm.astype(np.uint16), self._camera)

    def close(self) -> None:
        _gl_context(self._thread).make_current()
        self._context.free()
