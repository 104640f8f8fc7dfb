"""Runs a world in gz-sim, a few steps at a time. It is a script for Gazebo's own Python, and imports nothing of ours.

Its arguments are the world's file and a socket's descriptor. Each request and each answer is a line of JSON.
"""

import json
import os
import queue
import socket
import sys
import time
from importlib import import_module
from importlib.util import find_spec
from typing import Any

# Up to Ionic, a module's name ends in its version. Harmonic's are the second set.
_VERSIONS = ("", "", "", "") if find_spec("gz.sim") else ("7", "10", "8", "13")
maths, _, sim, transport = (
    import_module(f"gz.{name}{version}")
    for name, version in zip(("math", "msgs", "sim", "transport"), _VERSIONS, strict=True)
)
_COUPLING = 4000.0  # N/m that keep the two fingers opposite each other
# The engine has no rolling friction, and round things would creep. These are rad/s², and the most per second.
_ROLLING, _ROLLING_DAMPING = 100.0, 300.0


def _message(file: str, name: str) -> Any:
    return getattr(import_module(f"gz.msgs{_VERSIONS[1]}.{file}_pb2"), name)


class Server:
    def __init__(
        self, world: str, joints: list[str], stiffness: list[float], limits: list[float], inertia: dict[str, float]
    ) -> None:
        self._names, self._stiffness, self._limits, self._inertia = joints, stiffness, limits, inertia
        self._node, self._joints, self._links, self._models = (
            transport.Node(),
            list[Any](),
            dict[str, Any](),
            dict[str, Any](),
        )
        self._pictures = {topic: queue.SimpleQueue[Any]() for topic in ("/rgbd/image", "/rgbd/depth_image")}
        for topic, pictures in self._pictures.items():
            self._node.subscribe(_message("image", "Image"), topic, pictures.put)
        self._trigger = self._node.advertise("/rgbd/trigger", _message("boolean", "Boolean"))
        self._request: dict[str, Any] = {}
        self._state: dict[str, Any] = {}
        self._fixture = sim.TestFixture(world)
        self._fixture.on_pre_update(self._before_step)
        self._fixture.on_post_update(self._after_step)
        self._fixture.finalize()

    def _model(self, ecm: Any, name: str) -> Any:
        if (
            name not in self._models
            and (entity := sim.World(sim.world_entity(ecm)).model_by_name(ecm, name)) != sim.K_NULL_ENTITY
        ):
            self._models[name] = sim.Model(entity)
        return self._models.get(name)

    def _find_parts(self, ecm: Any) -> None:
        arm = self._model(ecm, "arm")
        self._joints = [sim.Joint(arm.joint_by_name(ecm, name)) for name in self._names]
        self._hand = sim.Link(arm.link_by_name(ecm, "hand"))
        self._links = {name: sim.Link(self._model(ecm, name).link_by_name(ecm, "body")) for name in self._inertia}
        for joint in self._joints:
            joint.enable_position_check(ecm, True)
            joint.enable_velocity_check(ecm, True)
        for link in (*self._links.values(), self._hand):
            link.enable_velocity_checks(ecm, True)

    def _before_step(self, _info: Any, ecm: Any) -> None:
        request, zero = self._request, maths.Vector3d(0, 0, 0)
        if not self._joints:
            self._find_parts(ecm)
        for name, pose in request.pop("poses", {}).items():
            if model := self._model(ecm, name):
                model.set_world_pose_cmd(ecm, maths.Pose3d(*pose))
        for name in request.get("held", ()):
            self._links[name].set_linear_velocity(ecm, zero)
            self._links[name].set_angular_velocity(ecm, zero)
        targets = request["targets"].pop()
        if not request["targets"]:
            self._earlier = [(joint.velocity(ecm) or [0.0])[0] for joint in self._joints]
        if request.get("reset"):
            for joint, target in zip(self._joints, request["reset"], strict=True):
                joint.reset_position(ecm, [target])
                joint.reset_velocity(ecm, [0.0])
            return
        positions = [(joint.position(ecm) or [0.0])[0] for joint in self._joints]
        apart = _COUPLING * (positions[-1] - positions[-2])
        servos = zip(
            self._joints, targets, positions, self._stiffness, self._limits, [*[0.0] * 7, apart, -apart], strict=True
        )
        for joint, target, position, stiffness, limit, coupling in servos:
            joint.set_force(ecm, [max(-limit, min(limit, stiffness * (target - position))) + coupling])
        for name, link in self._links.items():
            if (spin := link.world_angular_velocity(ecm)) and spin.length() > 0.001:
                rate = min(_ROLLING / spin.length(), _ROLLING_DAMPING)
                link.add_world_wrench(ecm, zero, spin * (-rate * self._inertia[name]))
        if any(request["push"]):
            self._hand.add_world_force(ecm, maths.Vector3d(*request["push"]))

    def _after_step(self, _info: Any, ecm: Any) -> None:
        if not self._request["targets"]:
            poses = {name: link.world_pose(ecm) for name, link in self._links.items()}
            self._state = {
                "positions": [(joint.position(ecm) or [0.0])[0] for joint in self._joints],
                "velocities": [(joint.velocity(ecm) or [0.0])[0] for joint in self._joints],
                "poses": {
                    n: [p.x(), p.y(), p.z(), p.rot().w(), p.rot().x(), p.rot().y(), p.rot().z()]
                    for n, p in poses.items()
                },
                "earlier_velocities": self._earlier,
            }

    def answer(self, request: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
        """One step for each row of `targets`. With `picture`, the colour and the depth follow the answer."""
        for model in request.pop("create", ()):
            kinds = _message("entity_factory", "EntityFactory"), _message("boolean", "Boolean")
            self._node.request("/world/kitchen/create", kinds[0](sdf=model), *kinds, 5000)
        if request.get("picture"):
            self._trigger.publish(_message("boolean", "Boolean")(data=True))
            time.sleep(0.001)
        self._request = request | {"targets": request["targets"][::-1]}
        self._fixture.server().run(True, len(request["targets"]), False)
        try:
            images = [
                one.get(timeout=request["picture"]).data for one in self._pictures.values() if request.get("picture")
            ]
        except queue.Empty:
            images = []
        for stale in self._pictures.values():
            while not stale.empty():
                stale.get()
        return self._state | {"bytes": sum(map(len, images))}, b"".join(images)


def main() -> None:
    with socket.socket(fileno=int(sys.argv[2])).makefile("rwb") as line:
        server = Server(sys.argv[1], **json.loads(line.readline()))
        for request in line:
            state, images = server.answer(json.loads(request))
            line.write(json.dumps(state).encode() + b"\n" + images)
            line.flush()
        os._exit(0)  # Ogre may hang as it shuts down


if __name__ == "__main__":
    main()
