"""A scene as an SDFormat world."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from trajskill_core import franka
from trajskill_core.arrays import Array
from trajskill_core.camera import Camera
from trajskill_sim import arm, decor
from trajskill_sim.catalogue import Shape
from trajskill_sim.scene import Item, Scene

MASSES = np.array([*arm.LINK_MASS[:6], 0.5])
"""Of links 1 to 7, each at its joint. The last includes the hand and the fingers."""
_FINGER_MASS, INERTIA = 0.1, 0.1
_PALM = Shape("box", (0.03, 0.1, 0.045), (0, 0, 0.021))
_INTENSITY = 2.8  # makes the two simulators about as bright
_GAMMA = 2.2  # Ogre lights in linear colour, and MuJoCo as displayed


def _text(values: Iterable[float]) -> str:
    return " ".join(f"{value:.6g}" for value in values)


def _pose(position: Iterable[float], rotation: Rotation) -> str:
    return f'<pose rotation_format="quat_xyzw">{_text(position)} {_text(rotation.as_quat())}</pose>'


def _placed(matrix: Array) -> str:
    return _pose(matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3]))


def _material(colour: Iterable[float], texture: Path | None = None) -> str:
    linear = _text(np.power(list(colour), _GAMMA))
    picture = f"<albedo_map>{texture}</albedo_map>" if texture else ""
    surface = f"<pbr><metal>{picture}<metalness>0</metalness><roughness>1</roughness></metal></pbr>"
    return f"<material><ambient>{linear} 1</ambient><diffuse>{linear} 1</diffuse>{surface}</material>"


def _part(name: str, geometry: str, pose: str, material: str, solid: bool) -> str:
    friction = "<surface><friction><ode><mu>1</mu><mu2>1</mu2></ode></friction></surface>"
    shape = f"{pose}<geometry>{geometry}</geometry>"
    seen = f'<visual name="{name}">{shape}{material}<cast_shadows>false</cast_shadows></visual>' * bool(material)
    return seen + f'<collision name="{name}_solid">{shape}{friction}</collision>' * solid


def _shapes(shapes: Iterable[Shape], colour: Iterable[float] = (), seen: bool = True) -> str:
    parts = []
    for number, shape in enumerate(shapes):
        radius, length = f"<radius>{shape.size[0]}</radius>", f"<length>{2 * shape.size[-1]}</length>"
        sizes = {"box": f"<size>{_text(2 * np.array(shape.size))}</size>", "sphere": radius}
        geometry = f"<{shape.kind}>{sizes.get(shape.kind, radius + length)}</{shape.kind}>"
        pose, material = (
            _pose(shape.position, Rotation.from_euler("ZYX", shape.euler)),
            _material(shape.colour or colour) if seen else "",
        )
        parts.append(_part(f"part{number}{'' if seen else '_unseen'}", geometry, pose, material, shape.solid))
    return "".join(parts)


def _inertial(mass: float, inertia: Iterable[float]) -> str:
    moments = "".join(f"<i{axis}{axis}>{value}</i{axis}{axis}>" for axis, value in zip("xyz", inertia, strict=True))
    return f"<inertial><mass>{mass}</mass><inertia>{moments}</inertia></inertial>"


def inertia_of(item: Item) -> Array:
    """As of an ellipsoid."""
    squares = np.square(
        [item.kind.radius, item.kind.height / 2, item.kind.height / 2] if item.kind.rest else [0.03, 0.03, 0.07]
    )
    return item.kind.mass * (squares.sum() - squares) / 5


def _item(item: Item) -> str:
    kind, pose = item.kind, _pose(item.position, Rotation.from_euler("z", item.yaw))
    link = f'<link name="body">{_inertial(kind.mass, inertia_of(item))}{_shapes(kind.shapes, item.colour)}</link>'
    return f'<model name="{kind.name}"><static>{str(bool(kind.floor)).lower()}</static>{pose}{link}</model>'


def _mesh(name: str) -> str:
    return _part(name, f"<mesh><uri>{arm.mesh_file(name)}</uri></mesh>", "", _material(arm.WHITE), False)


def _joint(name: str, kind: str, parent: str, child: str, axis: str = "") -> str:
    return f'<joint name="{name}" type="{kind}"><parent>{parent}</parent><child>{child}</child>{axis}</joint>'


def _axis(direction: str, low: float, high: float, damping: float) -> str:
    limits = f"<limit><lower>{low}</lower><upper>{high}</upper></limit>"
    return f"<axis><xyz>{direction}</xyz>{limits}<dynamics><damping>{damping}</damping></dynamics></axis>"


def _arm() -> str:
    """Only its hand and fingers can touch things. The servos' damping is the joints', which the engine integrates."""
    frames = franka.forward(np.zeros(7))
    hand = frames[7] @ np.vstack([np.column_stack([np.eye(3), [0, 0, -franka.TCP_OFFSET]]), [0, 0, 0, 1]])
    parts = [f'<link name="link0">{_mesh("link0")}</link>', _joint("mount", "fixed", "world", "link0")]
    for index, name in enumerate(franka.JOINT_NAMES):
        link, cap = f"link{index + 1}", _shapes([arm.CAPS[index + 1]] if index + 1 in arm.CAPS else [])
        inertial = _inertial(MASSES[index] if index < 6 else 0.1, [INERTIA] * 3)
        parts.append(f'<link name="{link}">{_placed(frames[index])}{inertial}{_mesh(link)}{cap}</link>')
        axis = _axis("0 0 1", franka.POSITION_MIN[index], franka.POSITION_MAX[index], arm.DAMPING[index])
        parts.append(_joint(name, "revolute", f"link{index}", link, axis))
    body = f"{_inertial(0.2, [0.001] * 3)}{_mesh('hand')}{_shapes([arm.COLLAR])}{_shapes([_PALM], seen=False)}"
    parts += [f'<link name="hand">{_placed(hand)}{body}</link>', _joint("wrist", "fixed", "link7", "hand")]
    for index, name in enumerate(franka.FINGER_NAMES):
        turn = Rotation.from_matrix(hand[:3, :3]) * Rotation.from_euler("z", index * np.pi)
        pose, inertial = _pose(hand[:3] @ [0, 0, franka.FINGER_OFFSET, 1], turn), _inertial(_FINGER_MASS, [1e-4] * 3)
        parts.append(f'<link name="finger{index}">{pose}{inertial}{_shapes(arm.FINGER)}</link>')
        axis = _axis("0 1 0", -0.0005, franka.MAX_WIDTH / 2 + 0.0005, arm.GRIP_DAMPING)
        parts.append(_joint(name, "prismatic", "hand", f"finger{index}", axis))
    return f'<model name="arm">{"".join(parts)}</model>'


def _camera(camera: Camera) -> str:
    right, down, forward = camera.base_from_camera[:3, :3].T
    pose, (width, height) = (
        _pose(camera.position, Rotation.from_matrix(np.column_stack([forward, -right, -down]))),
        camera.size,
    )
    lens = f"<horizontal_fov>{2 * np.arctan(width / 2 / camera.intrinsics[0])}</horizontal_fov>"
    image = f"<image><width>{width}</width><height>{height}</height><anti_aliasing>0</anti_aliasing></image>"
    settings = f"{lens}{image}<clip><near>0.1</near><far>6</far></clip><triggered>true</triggered>"
    settings += "<trigger_topic>/rgbd/trigger</trigger_topic>"
    return f'<sensor name="rgbd" type="rgbd_camera">{pose}<topic>rgbd</topic><camera>{settings}</camera></sensor>'


def _light(name: str, direction: Array, colour: Array) -> str:
    light = f"<direction>{_text(direction)}</direction><diffuse>{_text(colour)} 1</diffuse><specular>0 0 0 1</specular>"
    light += f"<intensity>{_INTENSITY}</intensity><cast_shadows>false</cast_shadows>"
    return f'<light name="{name}" type="directional">{light}</light>'


def prop(name: str, shape: Shape) -> str:
    """A model that is only seen."""
    body = f'<static>true</static><pose>0 0 -5 0 0 0</pose><link name="body">{_shapes([shape])}</link>'
    return f'<sdf version="1.9"><model name="{name}">{body}</model></sdf>'


def write_world(scene: Scene, camera: Camera, folder: Path) -> Path:
    look = decor.Decor.draw(scene.seed, scene.world)
    (folder / "counter.png").write_bytes(look.textures["counter.png"])
    tile = cv2.imdecode(np.frombuffer(look.textures["tiles.png"], np.uint8), cv2.IMREAD_COLOR)
    cv2.imwrite(str(folder / "tiles.png"), np.tile(tile, (10, 18, 1)))
    slab = _shapes([Shape("box", (0.7, 1.4, 0.05), (0.45, 0, -0.05))], seen=False)
    counter = _pose((0.45, 0, 0), Rotation.identity()), _material((1, 1, 1), folder / "counter.png")
    wall = (
        _pose((decor.WALL_X, 0, 0.4), Rotation.from_euler("ZYX", [np.pi / 2, 0, np.pi / 2])),
        _material((1, 1, 1), folder / "tiles.png"),
    )
    room = "".join(
        _part(name, f"<plane><normal>0 0 1</normal><size>{size}</size></plane>", *where, False)
        for name, size, where in (("counter", "1.4 2.8", counter), ("wall", "2.8 0.8", wall))
    )
    systems = {"physics": "Physics", "user-commands": "UserCommands", "sensors": "Sensors"}
    plugins = "".join(
        f'<plugin filename="gz-sim-{file}-system" name="gz::sim::systems::{name}"/>' for file, name in systems.items()
    )
    path = folder / "kitchen.sdf"
    path.write_text(
        f"""<sdf version="1.9"><world name="kitchen">
        <physics name="steps" type="dart"><max_step_size>{arm.TIMESTEP}</max_step_size>
        <real_time_factor>0</real_time_factor>
        <dart><collision_detector>bullet</collision_detector></dart></physics>
        {plugins}
        <scene><ambient>{_text(look.ambient**1.5)} 1</ambient>
        <background>0 0 0 1</background><shadows>false</shadows></scene>
        {_light("sun", look.sun_direction, look.sun)}
        {_light("headlight", camera.base_from_camera[:3, 2], np.full(3, decor.HEADLIGHT))}
        <model name="room"><static>true</static>
        <link name="body">{room}{slab}{_shapes(look.fittings)}{_camera(camera)}</link></model>
        {_arm()}
        {"".join(map(_item, scene.loose))}
        </world></sdf>"""
    )
    return path
