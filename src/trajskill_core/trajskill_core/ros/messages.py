"""Conversions between messages and the library's types."""

import array
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from rosbags.image import ImageError, image_to_cvimage
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from trajskill_interfaces.msg import Tracks as TracksMessage

from trajskill_core.arrays import Array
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


def transform_message(parent_from_child: Array, header: Header, child: str) -> TransformStamped:
    message = TransformStamped(header=header, child_frame_id=child)
    t, q = message.transform.translation, message.transform.rotation
    t.x, t.y, t.z = parent_from_child[:3, 3].tolist()
    q.x, q.y, q.z, q.w = Rotation.from_matrix(parent_from_child[:3, :3]).as_quat().tolist()
    return message


def transform_of(message: TransformStamped) -> Array:
    t, q, matrix = message.transform.translation, message.transform.rotation, np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix(), [t.x, t.y, t.z]
    return matrix
