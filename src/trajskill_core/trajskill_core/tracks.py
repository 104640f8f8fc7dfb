"""Sparse point tracks (Eq. 6) and their file, `tracks.npz`."""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import rescale_pixels
from trajskill_core.errors import InputError
from trajskill_core.files import atomic

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Tracks:
    xy: Array  # (T, N, 2) float32 pixels; the first row is before anything moves, the last after
    visible: Array  # (T, N) bool
    time: Array  # (T,) seconds from the source's first frame
    move: Array  # (N,) the manipulation that each track belongs to, from 0 in time order
    size: tuple[int, int]  # (width, height)

    def __post_init__(self) -> None:
        rows, count = len(self.time), len(self.move)
        shapes_fit = self.xy.shape == (rows, count, 2) and self.visible.shape == (rows, count)
        if not (shapes_fit and rows > 1 and count and np.isfinite(self.xy).all() and min(self.size) > 0):
            raise InputError(f"Tracks need finite xy (T > 1, N > 0, 2) with matching arrays; got {self.xy.shape}.")

    def path(self) -> Array:
        """(T, 2): the middle of one move's tracks, robust to strays."""
        return np.median(self.xy[0], axis=0) + np.median(self.xy - self.xy[0], axis=1)

    def resized(self, size: tuple[int, int]) -> "Tracks":
        return replace(self, xy=rescale_pixels(self.xy, self.size, size).astype(np.float32), size=size)

    def save(self, path: Path) -> None:
        with atomic(path) as partial, partial.open("wb") as file:
            np.savez(file, format_version=FORMAT_VERSION, **vars(replace(self, xy=self.xy.astype(np.float32))))

    @classmethod
    def load(cls, path: Path) -> "Tracks":
        try:
            with np.load(path, allow_pickle=False) as file:
                if file["format_version"] != FORMAT_VERSION:
                    raise InputError(f"{path} has format {file['format_version']}. Update TrajSkill to read it.")
                width, height = file["size"].tolist()
                return cls(file["xy"], file["visible"], file["time"], file["move"], (width, height))
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not a tracks file ({error}). Make one with `trajskill extract`.") from error
