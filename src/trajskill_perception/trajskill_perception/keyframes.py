"""What a pretrained backbone sees in a clip's key frames: each patch's features, and whether it is person or thing."""

from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file
from scipy.special import expit

from trajskill_core.arrays import Array
from trajskill_core.progress import Progress, ignore
from trajskill_perception.clip import FAINT, Clip

PROBE = Path(__file__).with_name("probe.safetensors")
_PATCH = 10.5  # pixels of the clip
_INTERVAL = 0.19  # seconds


class KeyFrames:
    """Each list has one entry a key frame, with a row for each patch."""

    def __init__(self, clip: Clip) -> None:
        from trajskill_perception.backbone import Backbone, product  # torch takes a second to import

        self._clip, self._probe = clip, load_file(PROBE)
        self.grid = (round(clip.size[0] / _PATCH), round(clip.size[1] / _PATCH))
        self._backbone, self._product = Backbone(self.grid), product
        self.frames: list[int] = []
        self._features: list[Array] = []  # int8, of length 127
        self.person: list[Array] = []  # probability
        self.thing: list[Array] = []  # 0 to 1: a thing, rather than a table, a wall or a shadow
        self.changed: list[Array] = []  # from the first frame, 0 to 1
        self.gone: list[Array] = []  # cosine distance from the first frame's features
        self.rows: list[Array] = []  # the patches that have changed
        self._likeness: list[Array] = []  # (patches, rows) uint8: the cosine of each to each of the first frame

    def catch_up(self, progress: Progress = ignore, to_the_end: bool = False) -> None:
        clip = self._clip
        for index in range(self.frames[-1] + 1 if self.frames else 0, len(clip)):
            due = not self.frames or clip.time[index] - clip.time[self.frames[-1]] >= _INTERVAL
            if due or (to_the_end and index == len(clip) - 1):
                progress(index / len(clip))
                self._add(index, self._backbone(clip.rgb(index)).astype(np.float32))

    def _add(self, index: int, features: Array) -> None:
        self.frames.append(index)
        unit = features / np.linalg.norm(features, axis=1, keepdims=True)
        self.first: Array = self.first if index else unit
        self._features.append((127 * unit).round().astype(np.int8))
        self.gone.append(np.maximum(1 - (unit * self.first).sum(axis=1), 0) * bool(index))
        person, thing = expit(self._product(features, self._probe["weight"]) + self._probe["bias"]).T
        self.person.append(person)
        self.thing.append(np.clip((thing - 0.2) / 0.3, 0, 1))
        self.changed.append(np.minimum(2 * self.pooled(self._clip.differences[index] > FAINT), 1))
        self.rows.append(np.flatnonzero(self.changed[-1] > 0.1))
        cosines = self._product(self.first, unit[self.rows[-1]].T)
        self._likeness.append((255 * cosines).clip(0, 255).round().astype(np.uint8))

    def cosine(self, key: int, other: int, patches: Array) -> Array:
        """Between two key frames, at each of those patches."""
        return (self._features[key][patches] * self._features[other][patches].astype(np.float32)).sum(axis=1) / 127**2

    def likeness(self, key: int, which: Array) -> Array:
        """The cosine between each patch of the first frame and some of a key frame's `rows`."""
        return self._likeness[key][:, which] / np.float32(255)

    def best_likeness(self, key: int, among: Array) -> Array:
        """(rows,): the most of that, `among` some patches of the first frame."""
        return self._likeness[key][among].max(axis=0, initial=0) / np.float32(255)

    def pooled(self, image: Array) -> Array:
        """The mean of each patch."""
        return cv2.resize(image.astype(np.float32), self.grid, interpolation=cv2.INTER_AREA).ravel()

    def spread(self, values: Array, size: tuple[int, int]) -> Array:
        """One value a patch, as a picture."""
        return cv2.resize(values.astype(np.float32).reshape(self.grid[::-1]), size, interpolation=cv2.INTER_LINEAR)

    def nearest(self, frame: int) -> int:
        return int(np.abs(np.subtract(self.frames, frame)).argmin())
