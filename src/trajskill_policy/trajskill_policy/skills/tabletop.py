"""The work area as seen from above: each 5 mm cell's height and colour, from one RGB-D frame."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from trajskill_core.arrays import Array
from trajskill_core.camera import Frame
from trajskill_core.cell import Cell
from trajskill_core.errors import InputError

PITCH = 0.005
RAISED = 0.008
"""Metres above the table that a depth camera's noise does not reach."""
_MARGIN, _CEILING = 0.12, 0.3
_SURFACE = 0.008  # points this near a cell's highest make its surface
_TILE = 24  # cells a side
_BIN, _BINS = np.array([0.05, 0.05, 0.08]), 24
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def disc(metres: float) -> Array:
    reach = max(1, round(metres / PITCH))
    return (np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) < reach + 0.4).astype(np.uint8)


def grown(mask: Array, metres: float) -> Array:
    return cv2.dilate(mask.astype(np.uint8), disc(metres)) > 0


def _points(frame: Frame, corners: Array) -> tuple[Array, Array]:
    """Base-frame points (N, 3) and colours of the pixels in front of a box's corners, less those smeared at edges."""
    camera = frame.camera
    seen = camera.project(corners)
    (left, top), (right, bottom) = (np.clip(end, 0, camera.size).astype(int) for end in (seen.min(0), seen.max(0) + 1))
    raw = frame.depth_mm[top:bottom, left:right]
    if not raw.size:
        return np.empty((0, 3)), np.empty((0, 3))
    depth = cv2.medianBlur(raw, 3)
    nearer, further = depth - cv2.erode(depth, _NEIGHBOURS), cv2.dilate(depth, _NEIGHBOURS) - depth
    rows, columns = np.nonzero((raw > 0) & (depth > 0) & (np.minimum(nearer, further) < 12))
    rays = camera.rays(np.column_stack([columns + left, rows + top]))
    return camera.position + rays * depth[rows, columns, None] / 1000, frame.colour[rows + top, columns + left]


@dataclass(frozen=True)
class Tabletop:
    """Arrays are indexed by x, then y."""

    corner: Array  # (x, y) of the first cell's centre
    height: Array  # above the table; 0 where not `known`
    tint: Array  # (X, Y, 3) logs of red over green, blue over green, and brightness, each less the table's
    known: Array
    plane: Array  # the measured table's height is plane @ (x, y, 1)
    table_tint: Array

    @classmethod
    def of(cls, frame: Frame, cell: Cell) -> "Tabletop":
        """The whole work area. The table is fitted, so a calibration's error in height drops out."""
        low, high = np.subtract(cell.workspace_min[:2], _MARGIN), np.add(cell.workspace_max[:2], _MARGIN)
        rough = cls._rasterise(frame, low, high, _CEILING, np.array([0, 0, cell.table_height]), np.zeros(3))
        flat = rough.known & (np.abs(rough.height) < 0.03)
        xy, height = rough.place(np.argwhere(flat)), rough.height[flat]
        if flat.sum() < max(0.3 * rough.known.sum(), 1000):
            raise InputError(
                "The camera's depth shows no table at table_height. Check that setting and the calibration, with "
                "`trajskill doctor --picture`."
            )
        design, plane = np.column_stack([xy, np.ones(len(xy))]), np.array([0, 0, np.median(height)])
        for slack in (0.008, 0.005, 0.004):
            near = np.abs(height - design @ plane) < slack
            plane = np.linalg.lstsq(design[near], height[near])[0] if near.sum() > 100 else plane
        level, tint = rough.centres @ plane[:2] + plane[2], np.median(rough.tint[flat], axis=0)
        fitted = (rough.height - level) * rough.known, rough.tint - tint, rough.known, rough.plane + plane, tint
        return cls(low, *fitted)

    def around(self, frame: Frame, xy: Array, reach: float, ceiling: float) -> "Tabletop":
        """A part of the same table in a later frame, without what is above `ceiling`."""
        return self._rasterise(frame, xy - reach, xy + reach, ceiling, self.plane, self.table_tint)

    @classmethod
    def _rasterise(cls, frame: Frame, low: Array, high: Array, ceiling: float, plane: Array, tint: Array) -> "Tabletop":
        box = np.stack(np.meshgrid(*zip(low, high, strict=True), plane[2] + np.array([0, ceiling])), -1).reshape(-1, 3)
        points, colours = _points(frame, box)
        shape = np.ceil((high - low) / PITCH).astype(int)
        x, y = ((points[:, :2] - low) / PITCH + 0.5).T
        z = points[:, 2] - points[:, :2] @ plane[:2] - plane[2]
        inside = (x >= 0) & (x < shape[0]) & (y >= 0) & (y < shape[1]) & (z > -0.04) & (z < ceiling)
        cells, z, colours = x[inside].astype(int) * shape[1] + y[inside].astype(int), z[inside], colours[inside]
        top = np.full(shape.prod(), -1.0)
        np.maximum.at(top, cells, z)
        surface = z > top[cells] - _SURFACE
        sums = [np.bincount(cells, surface * value, len(top)) for value in (1, z, *colours.T)]
        total = np.stack(sums, axis=-1).reshape(*shape, 5)
        # Far from the camera, pixels are sparser than cells.
        gaps = (total[..., 0] == 0) & (cv2.blur(np.sign(total[..., 0]), (3, 3)) > 0.5)
        total[gaps] = cv2.blur(total, (3, 3))[gaps]
        known, mean = total[..., 0] > 0, total[..., 1:] / np.maximum(total[..., :1], 1e-6)
        red, green, blue = np.moveaxis(np.log(mean[..., 1:] + 15), -1, 0)
        tints = np.stack([red - green, blue - green, np.log(mean[..., 1:].mean(axis=-1) + 15)], axis=-1)
        return cls(low, mean[..., 0], tints - tint, known, plane, tint)

    def place(self, cells: Array) -> Array:
        """Metres (..., 2) of cell indices."""
        return self.corner + PITCH * cells

    @cached_property
    def centres(self) -> Array:
        return self.place(np.moveaxis(np.indices(self.known.shape), 0, -1))

    def index(self, xy: Array) -> tuple[Array, Array]:
        """Of the cells nearest to points (..., 2)."""
        cells = np.clip(np.round((xy - self.corner) / PITCH), 0, np.subtract(self.known.shape, 1)).astype(int)
        return cells[..., 0], cells[..., 1]

    def within(self, xy: Array, metres: float) -> Array:
        return np.linalg.norm(self.centres - xy, axis=-1) < metres

    def level(self, where: Array, percentile: float = 50) -> float:
        """The height of those cells, or the table's if none is known."""
        heights = self.height[where & self.known]
        return max(float(np.percentile(heights, percentile)), 0.0) if len(heights) else 0.0

    @cached_property
    def occupied(self) -> Array:
        """The cells that are raised, or of a colour that is not the table's. Its own colours are found all over it."""
        bins = np.clip(np.round(self.tint / _BIN) + _BINS // 2, 0, _BINS - 1).astype(int)
        flat, tiles = self.known & (self.height < RAISED), np.indices(self.known.shape) // _TILE
        tile = tiles[0] * (tiles[1].max() + 1) + tiles[1]
        present = np.zeros((tile.max() + 1, *[_BINS] * 3), bool)
        present[tile[flat], *bins[flat].T] = True
        present = present[np.bincount(tile[flat], minlength=len(present)) > _TILE**2 / 2]
        spread = ndimage.maximum_filter(present, (1, 3, 3, 3)).sum(axis=0) > 0.4 * len(present)
        return self.known & ~(flat & spread[*np.moveaxis(bins, -1, 0)])
