"""Conversions between messages and the library's types."""

import array
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped
from rosbags.image import ImageError, image_to_cvimage
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Header
from trajskill_interfaces.msg import Tracks as TracksMessage

from trajskill_core.arrays import Array
from trajskill_core.calibration import rigid
from trajskill_core.errors import InputError
from trajskill_core.tracks import Tracks


def seconds(stamp: Any) -> float:
    """Of a Time or a Duration message."""
    return stamp.sec + stamp.nanosec * 1e-9


def image_message(pixels: Array, header: Header | None = None) -> Image:
    """From uint8 RGB (H, W, 3) or uint16 depth (H, W)."""
    encoding = "rgb8" if pixels.ndim == 3 else "16UC1"
    message = Image(height=len(pixels), width=pixels.shape[1], step=pixels[0].nbytes, encoding=encoding)
    message.header, message.data = header or Header(), array.array("B", pixels.tobytes())
    return message


def colour_image(message: Image) -> Array:
    try:
        return image_to_cvimage(message, "rgb8")
    except (ImageError, ValueError) as error:
        raise InputError(f"Cannot read a {message.encoding!r} image as colour: {error}") from error


def depth_image(message: Image) -> Array:
    """uint16 millimetres."""
    depth: Array = image_to_cvimage(message)
    return depth if depth.dtype == np.uint16 else np.nan_to_num(1000 * depth, posinf=0, neginf=0).astype(np.uint16)


def joints_of(state: JointState, names: list[str]) -> Array:
    """Positions by name: drivers differ in their order."""
    positions = dict(zip(state.name, state.position, strict=False))
    if not positions.keys() >= set(names):
        raise InputError(f"The arm's state has {', '.join(positions)}, not {names[0]} to 7. Set joint_prefix.")
    return np.array([positions[name] for name in names])


def tracks_message(tracks: Tracks) -> TracksMessage:
    columns = {name: getattr(tracks, name).ravel().tolist() for name in ("time", "move", "xy", "visible")}
    return TracksMessage(width=tracks.size[0], height=tracks.size[1], **columns)


def tracks_of(message: TracksMessage) -> Tracks | None:
    shape = (len(message.time), len(message.move))
    if (len(message.xy), len(message.visible)) != (2 * shape[0] * shape[1], shape[0] * shape[1]):
        raise InputError("The tracks' xy and visible arrays do not match their time and move arrays.")
    if not message.xy:
        return None
    xy, visible = np.reshape(message.xy, (*shape, 2)), np.reshape(message.visible, shape)
    return Tracks(xy, visible, np.array(message.time), np.array(message.move), (message.width, message.height))


def _fill(t: Any, q: Any, matrix: Array) -> None:
    t.x, t.y, t.z = matrix[:3, 3].tolist()
    q.x, q.y, q.z, q.w = Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()


def _matrix(t: Any, q: Any) -> Array:
    return rigid(Rotation.from_quat([q.x, q.y, q.z, q.w]), [t.x, t.y, t.z])


def transform_message(parent_from_child: Array, header: Header, child: str) -> TransformStamped:
    message = TransformStamped(header=header, child_frame_id=child)
    _fill(message.transform.translation, message.transform.rotation, parent_from_child)
    return message


def transform_of(message: TransformStamped) -> Array:
    return _matrix(message.transform.translation, message.transform.rotation)


def pose_message(pose: Array, header: Header) -> PoseStamped:
    message = PoseStamped(header=header)
    _fill(message.pose.position, message.pose.orientation, pose)
    return message


def pose_of(message: PoseStamped) -> Array:
    return _matrix(message.pose.position, message.pose.orientation)
