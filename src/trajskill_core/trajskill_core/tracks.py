"""Sparse point tracks (Eq. 6) and their file, `tracks.npz`."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import Camera, rescale_pixels
from trajskill_core.errors import InputError
from trajskill_core.files import atomic

VERSIONS = {"format_version": 1}


@contextmanager
def open_npz(path: Path, kind: str, maker: str, versions: Mapping[str, int]) -> Iterator[Mapping[str, Array]]:
    """A user's file of that `kind`, which the command `maker` writes. What the block cannot use is bad input."""
    try:
        with np.load(path, allow_pickle=False) as file:
            for key, version in versions.items():
                if file[key] != version:
                    raise InputError(f"{path} has format {file[key]}. Update TrajSkill to read it.")
            yield file
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a {kind} ({error}). Make one with `trajskill {maker}`.") from error


@dataclass(frozen=True)
class Tracks:
    xy: Array  # (T, N, 2) float32 pixels; the first row is before anything moves, the last after
    visible: Array  # (T, N) bool
    time: Array  # (T,) seconds from the source's first frame
    move: Array  # (N,) the manipulation that each track belongs to, from 0 in time order
    size: tuple[int, int]  # (width, height)
    grasp: Array = field(default_factory=lambda: np.zeros(0))  # (M,) seconds, for each move; by default the first row's
    release: Array = field(default_factory=lambda: np.zeros(0))  # (M,); by default the last row's
    confidence: Array = field(default_factory=lambda: np.zeros(0))  # (M,) 0 to 1; NaN where nothing judged it
    depth: Array | None = None  # (T, N) metres, 0 where unknown, if the source has aligned depth
    intrinsics: Array | None = None  # (fx, fy, cx, cy), if the source has them
    ends: Array | None = None  # (2, H, W, 3) small RGB pictures of the source at the first and the last row

    def __post_init__(self) -> None:
        rows, count = len(self.time), len(self.move)
        shapes_fit = self.xy.shape == (rows, count, 2) and self.visible.shape == (rows, count)
        if not (shapes_fit and rows > 1 and count and np.isfinite(self.xy).all() and min(self.size) > 0):
            raise InputError(f"Tracks need finite xy (T > 1, N > 0, 2) with matching arrays; got {self.xy.shape}.")
        if not np.array_equal(np.unique(self.move), np.arange(len(np.unique(self.move)))):
            raise InputError(f"Moves are numbered from 0 without gaps; got {np.unique(self.move)}.")
        for name, default in (("grasp", self.time[0]), ("release", self.time[-1]), ("confidence", np.nan)):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.full(self.moves, default))
            if getattr(self, name).shape != (self.moves,):
                raise InputError(f"Tracks of {self.moves} moves need that many values of {name}.")

    @property
    def moves(self) -> int:
        return int(self.move.max()) + 1

    def only(self, move: int) -> "Tracks":
        """That move by itself, as move 0. Its object is at rest in the rows before its grasp and after its release."""
        if not 0 <= move < self.moves:
            raise InputError(f"There is no move {move}. The demonstration's moves are 0 to {self.moves - 1}.")
        own, depth = self.move == move, self.depth
        timing = (self.grasp[[move]], self.release[[move]], self.confidence[[move]])
        columns = (self.xy[:, own], self.visible[:, own], self.time, np.zeros(own.sum(), int))
        return Tracks(*columns, self.size, *timing, None if depth is None else depth[:, own], self.intrinsics)

    def describe(self, move: int) -> str:
        (x0, y0), (x1, y1) = self.only(move).path()[[0, -1]]
        judged = f", confidence {self.confidence[move]:.2f}" if np.isfinite(self.confidence[move]) else ""
        when = f"{self.grasp[move]:.1f} s to {self.release[move]:.1f} s"
        return f"Move {move}: ({x0:.0f}, {y0:.0f}) to ({x1:.0f}, {y1:.0f}), {when}{judged}"

    def path(self) -> Array:
        """(T, 2): the middle of one move's tracks, robust to strays."""
        if self.moves > 1:
            raise InputError(f"These tracks hold {self.moves} moves, each with a path of its own. Choose one.")
        return np.median(self.xy[0], axis=0) + np.median(self.xy - self.xy[0], axis=1)

    def resized(self, size: tuple[int, int]) -> "Tracks":
        lens = self.intrinsics
        lens = None if lens is None else Camera(self.size, lens, np.eye(4)).resized(size).intrinsics
        return replace(self, xy=rescale_pixels(self.xy, self.size, size).astype(np.float32), size=size, intrinsics=lens)

    def columns(self) -> dict[str, Any]:
        """What its file holds."""
        known = {name: value for name, value in vars(self).items() if value is not None}
        return known | {"xy": self.xy.astype(np.float32)} | VERSIONS

    def save(self, path: Path, **more: Any) -> None:
        with atomic(path) as partial, partial.open("wb") as file:
            np.savez(file, **self.columns(), **more)

    @classmethod
    def of(cls, columns: Mapping[str, Array]) -> "Tracks":
        width, height = columns["size"].tolist()
        stored: dict[str, Any] = {one.name: columns[one.name] for one in fields(cls) if one.name in columns}
        stored["size"] = (width, height)
        return cls(**stored)

    @classmethod
    def load(cls, path: Path) -> "Tracks":
        with open_npz(path, "tracks file", "extract", VERSIONS) as file:
            return cls.of(file)
