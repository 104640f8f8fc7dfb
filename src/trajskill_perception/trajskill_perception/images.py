"""Pixels of ROS Image and CompressedImage messages, live or from a bag."""

import struct
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from rosbags.image import ImageError, image_to_cvimage
from rosbags.image.image import to_cvtype

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_PLANAR = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
_GENERIC = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8"}  # as cv_bridge names OpenCV's own matrices
_SHOWN_DEPTH = 3.0  # metres, shown as black


def _encoding(message: Any) -> str:
    return message.format if hasattr(message, "format") else message.encoding


def is_depth(message: Any) -> bool:
    return _encoding(message).startswith(("16UC1", "32FC1")) or "compressedDepth" in _encoding(message)


def _raw(message: Any, colour_space: str | None = None) -> Array:
    """rosbags-image ignores the padding of rows, so that is cut off first."""
    encoding, data = _GENERIC.get(message.encoding, message.encoding), np.frombuffer(message.data, np.uint8)
    if encoding in _PLANAR:
        return cv2.cvtColor(data.reshape(message.height * 3 // 2, -1)[:, : message.width], _PLANAR[encoding])
    bits, _, _, channels = to_cvtype(encoding)
    rows = np.ascontiguousarray(data.reshape(message.height, -1)[:, : message.width * channels * bits // 8])
    shape = {"height": message.height, "width": message.width, "is_bigendian": bool(message.is_bigendian)}
    return image_to_cvimage(SimpleNamespace(encoding=encoding, data=rows, **shape), colour_space)  # type: ignore[arg-type]


def _file(data: Any, flags: int) -> Array:
    if (image := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is None:
        raise ValueError("it is no whole JPEG, PNG or TIFF")
    return image


def _rvl(data: bytes) -> Array:
    """Wilson's run-length coding: counts of zeros and of values, then the values' zigzag steps, in 3-bit groups."""
    columns, rows = struct.unpack_from("<II", data)
    words = np.frombuffer(data, "<u4", (len(data) - 8) // 4, 8)
    nibbles = (words[:, None] >> np.arange(28, -1, -4) & 15).ravel()
    starts = np.append(0, np.flatnonzero(nibbles < 8)[:-1] + 1)
    place = np.arange(len(nibbles)) - np.repeat(starts, np.diff(starts, append=len(nibbles)))
    numbers = np.add.reduceat((nibbles & 7) << 3 * place, starts)
    steps, filled, pixel, at = np.zeros(rows * columns, int), np.zeros(rows * columns, bool), 0, 0
    while pixel < len(steps):
        pixel, count = pixel + numbers[at], numbers[at + 1]
        steps[pixel : pixel + count], filled[pixel : pixel + count] = numbers[at + 2 : at + 2 + count], True
        pixel, at = pixel + count, at + 2 + count
    return (np.cumsum((steps >> 1) ^ -(steps & 1)) * filled).astype(np.uint16).reshape(rows, columns)


def _depth(message: Any) -> Array:
    if not hasattr(message, "format"):
        values = _raw(message)
    elif "compressedDepth" not in message.format:
        values = _file(message.data, cv2.IMREAD_UNCHANGED)
    else:
        data = bytes(message.data)
        values = _rvl(data[12:]) if message.format.strip().endswith("rvl") else _file(data[12:], cv2.IMREAD_UNCHANGED)
        if message.format.startswith("32FC1"):  # quantised inverse depth
            scale, offset = struct.unpack_from("<ff", data, 4)
            values = np.divide(scale, values - offset, out=np.zeros(values.shape), where=values > 0)
    if values.dtype == np.uint16:
        return values / np.float32(1000)
    return np.nan_to_num(values, posinf=0, neginf=0).astype(np.float32)


def decode(message: Any) -> Array:
    """uint8 RGB (H, W, 3); of a depth image, float32 metres (H, W), 0 where there is no reading."""
    try:
        if is_depth(message):
            return _depth(message)
        return _file(message.data, cv2.IMREAD_COLOR_RGB) if hasattr(message, "format") else _raw(message, "rgb8")
    except (ImageError, ValueError, TypeError, IndexError, struct.error, cv2.error) as error:
        raise InputError(
            f"Cannot read a {_encoding(message)!r} image: {str(error).strip()}. Record raw, JPEG or PNG images."
        ) from error


def picture(message: Any) -> Array:
    """uint8 RGB. Depth comes out grey, the nearer the lighter."""
    pixels = decode(message)
    if pixels.ndim == 3:
        return pixels
    grey = 255 * np.clip(1 - pixels / _SHOWN_DEPTH, 0, 1) * (pixels > 0)
    return cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB)


class CameraClock:
    """Seconds since the first image, by the header stamps; by arrival where those are unset, stuck or leap."""

    def __init__(self) -> None:
        self._last: tuple[int, int] | None = None
        self._elapsed = 0

    def __call__(self, message: Any, received: int) -> float:
        stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        stamped, waited = np.subtract((stamp, received), self._last or (stamp, received)).tolist()
        self._elapsed += stamped if 0 < stamped < max(waited, 0) + 5 * 10**9 else max(waited, 0)
        self._last = stamp, received
        return self._elapsed / 1e9
