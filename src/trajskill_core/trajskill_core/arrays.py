"""The array alias and polyline helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def arc_length(points: Array) -> Array:
    """Distance travelled up to each of (N, D) points."""
    return np.concatenate([[0.0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def interpolate(at: Array, known: Array, values: Array) -> Array:
    """`np.interp` along the first axis of `values`."""
    columns = values.reshape(len(values), -1).T
    flat = np.stack([np.interp(at, known, column) for column in columns], axis=-1)
    return flat.reshape(len(at), *values.shape[1:])


def resample(points: Array, count: int) -> Array:
    """`count` points evenly spaced along a polyline."""
    length = arc_length(points)
    return interpolate(np.linspace(0, length[-1], count), length, points)


def limit_norm(vectors: Array, limit: float) -> Array:
    """Shorten vectors along the last axis to at most `limit`."""
    return vectors * limit / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), limit)


def turned(xy: Array, yaw: Array | float) -> Array:
    """Points (..., 2) turned about the origin."""
    points = (xy @ [1, 1j]) * np.exp(1j * np.asarray(yaw))
    return np.stack([points.real, points.imag], axis=-1)
