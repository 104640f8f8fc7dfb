"""The demonstrator's own path, for tasks in which no object visibly moves."""

import cv2
import numpy as np

from trajskill_core.arrays import Array, interpolate
from trajskill_core.errors import InputError
from trajskill_core.tracks import Tracks
from trajskill_perception.demos import Demo

_CHANGED = 40  # in the colour channel that changes most
_LEAST_AREA = 12
_SAME_HUE = 0.97  # cosine between colours, which shading leaves alone


def _directions(pixels: Array) -> Array:
    return pixels / np.maximum(np.linalg.norm(pixels.astype(float), axis=-1, keepdims=True), 1)


def agent_tracks(demo: Demo) -> Tracks:
    """One track on a plainly coloured agent that appears after the first frame, before it touches anything."""
    empty, colour, found, times = None, None, {}, []
    for index, (seconds, image) in enumerate(demo.frames()):
        empty = image if empty is None else empty
        times.append(seconds)
        rows, columns = np.nonzero(cv2.absdiff(image, empty).max(axis=-1) > _CHANGED)
        if len(rows) < _LEAST_AREA:
            continue
        hues = _directions(image[rows, columns])
        colour = _directions(np.median(hues, axis=0) * 255) if colour is None else colour
        if (own := hues @ colour > _SAME_HUE).sum() >= _LEAST_AREA:
            found[index] = np.median(columns[own]), np.median(rows[own])
    if empty is None or len(found) < 2:
        raise InputError(f"Neither an object nor the demonstrator moves in {demo.name}. Record the whole move.")
    frames = np.arange(len(times))
    xy = interpolate(frames, np.array(list(found)), np.array(list(found.values())))[:, None]
    visible = np.isin(frames, list(found))[:, None]
    return Tracks(xy, visible, np.array(times) - times[0], np.zeros(1, int), (empty.shape[1], empty.shape[0]))
