"""Where in each frame there is something that looks like a candidate, and was not there before."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from trajskill_core.arrays import Array
from trajskill_core.progress import Progress, ignore
from trajskill_perception.candidates import Candidate
from trajskill_perception.clip import CELL, CHANGED, FAINT, RATE, Clip, coarse
from trajskill_perception.keyframes import KeyFrames

_BINS = (16, 43, 43)
_TWIN = 0.65  # cosine between the features of two things that look the same
_PERSON = 0.9  # how much it counts against a patch to be a person's
_ANY_COLOUR = 0.4  # what a colour that is new to the object counts: it may have turned


def _code(lab: Array) -> Array:
    """The colour bin of Lab pixels (N, 3)."""
    return ((lab[:, 0] >> 4).astype(np.uint16) * _BINS[1] + lab[:, 1] // 6) * _BINS[2] + lab[:, 2] // 6


def _histogram(codes: Array) -> Array:
    counts = np.bincount(codes, minlength=np.prod(_BINS)).reshape(_BINS).astype(np.float32)
    return ndimage.gaussian_filter(counts, (0.8, 0.5, 0.5), truncate=2).ravel()


def cell_grid(cells: tuple[int, int]) -> Array:
    """(rows, columns, 2): each cell's own (x, y)."""
    return np.stack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in cells)), axis=-1)


def carry(image: Array, source: Array) -> Array:
    """`image` as read at the cells `source`."""
    return cv2.remap(image, source, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


class Colours:
    """The colours of every frame's changed pixels."""

    def __init__(self, clip: Clip, level: int) -> None:
        self._clip, self._level = clip, level
        columns, rows = clip.cells
        self._cell = np.arange(rows * columns, dtype=np.uint16).reshape(rows, columns).repeat(CELL, 0).repeat(CELL, 1)
        self._codes: list[Array] = []
        self._cells: list[Array] = []
        self.changed: list[Array] = []  # the fraction of each cell

    def catch_up(self) -> None:
        for index in range(len(self.changed), len(self._clip)):
            changed = self._clip.differences[index] > self._level
            where = np.flatnonzero(changed)
            self._codes.append(_code(self._clip.labs[index].reshape(-1, 3).take(where, axis=0)))
            self._cells.append(self._cell.take(where))
            self.changed.append(coarse(changed.astype(np.float32)))
            vars(self).pop("_usual", None)

    @cached_property
    def _usual(self) -> Array:
        """The histogram of a busy frame."""
        busiest = np.argsort([len(codes) for codes in self._codes])[len(self._codes) // 2 :]
        some = busiest[:: max(1, len(busiest) // 16)]
        return _histogram(np.concatenate([self._codes[t] for t in some])) / len(some)

    def ownership(self, mask: Array) -> Array:
        """Per colour bin, how far the region accounts for it rather than the arm or anything else that moves."""
        own = _histogram(_code(self._clip.labs[0][mask]))
        return own / np.maximum(np.maximum(self._usual, own), 0.02)

    def weight(self, mask: Array, ownership: Array) -> Array:
        weight = np.zeros(mask.shape, np.float32)
        weight[mask] = ownership[_code(self._clip.labs[0][mask])]
        return weight

    def match(self, index: int, ownership: Array) -> Array:
        shape = self.changed[0].shape
        total = np.bincount(self._cells[index], ownership.take(self._codes[index]), shape[0] * shape[1])
        return total.reshape(shape).astype(np.float32) / CELL**2


@dataclass(frozen=True)
class Matches:
    start: int  # until this frame the object lies untouched
    leaving: int  # and until this one much of it is still in its place
    weight: Array  # (H, W) how surely each pixel of the first frame is the object
    maps: list[Array]  # how much of each cell looks like it, from `start` on


def _longest_absence(change: Array, level: float) -> int:
    """The index before the longest spell in which `change` is above that part of its most."""
    present = np.append(np.flatnonzero(change <= level * change.max()), len(change))
    return int(present[np.diff(present).argmax()])


class Matcher:
    """By colour alone."""

    level, speck = CHANGED, 0.5

    def __init__(self, clip: Clip) -> None:
        self.clip, self.colours = clip, Colours(clip, self.level)

    def catch_up(self, progress: Progress = ignore, to_the_end: bool = False) -> None:
        self.colours.catch_up()

    def hand(self, index: int) -> Array:
        """Per cell, how much of it may be the demonstrator."""
        return self.colours.changed[index] * (1 - self.colours.changed[-1])

    def inertia(self, mask: Array, grasp: int, release: int) -> float:
        """From 0 to 1: how far a region behaves as a thing does, lying still until it is taken."""
        return 1.0

    def sureness(self) -> Array:
        """(T,): how far to trust each frame's matches."""
        return np.ones(len(self.clip))

    def find(self, candidate: Candidate) -> Matches:
        mask = candidate.mask
        ownership = self.colours.ownership(mask)
        weight = self.colours.weight(mask, ownership)
        start, leaving, unmoved = self._departure(coarse(weight))
        found = [self.colours.match(t, ownership) for t in range(start, len(self.clip))]
        # Look-alikes that were moved earlier are left out for as long as they lie where they lay.
        earlier = (found[leaving - start] > 0.05) & ~self._surroundings(mask)
        for t, match in enumerate(found, start):
            if earlier.any():
                difference = cv2.absdiff(coarse(self.clip.labs[t]), coarse(self.clip.labs[leaving]))
                match[earlier & (cv2.inRange(difference, (0, 0, 0), (14, 5, 5)) > 0)] = 0
            match += unmoved(t)
        return Matches(start, leaving, weight, found)

    def _departure(self, home: Array, present: int | None = None) -> tuple[int, int, Callable[[int], Array]]:
        where = np.flatnonzero(home)
        change = np.array([cells.take(where) for cells in self.colours.changed]) @ home.take(where)
        leaving = _longest_absence(change, 0.5)
        leaving = leaving if present is None else min(max(leaving, present), present + RATE // 2)
        untouched = np.flatnonzero(change[: leaving + 1] <= 0.15 * change.max())[-1]
        untouched = max(untouched, np.searchsorted(self.clip.time, self.clip.time[leaving] - 1.5))
        vacant = np.percentile(change[change >= 0.5 * change.max()], 20) + 1e-6

        def unmoved(t: int) -> Array:
            """What is still in its place. Part of it may look like what lies behind it, and never change."""
            return home * (1 - self.colours.changed[t]) * min(1.0, 3 - 3 * min(1.0, float(change[t] / vacant)))

        return int(np.clip(untouched - 3, 0, len(change) - 2)), leaving, unmoved

    @staticmethod
    def _surroundings(mask: Array) -> Array:
        """The cells that the object may cover while much of it is still in its place."""
        side = 2 * round(np.sqrt(mask.sum()) / CELL / 2) + 3
        return cv2.dilate(coarse(mask.astype(np.float32)), np.ones((side, side))) > 0


class FeatureMatcher(Matcher):
    """By the backbone's features, which flow carries between key frames, with colour for the finer detail."""

    level, speck = FAINT, 3.0

    def __init__(self, clip: Clip) -> None:
        super().__init__(clip)
        self.keys = KeyFrames(clip)

    def catch_up(self, progress: Progress = ignore, to_the_end: bool = False) -> None:
        super().catch_up()
        self.keys.catch_up(progress, to_the_end)

    def hand(self, index: int) -> Array:
        return self.keys.spread(self.keys.person[self.keys.nearest(index)], self.clip.cells)

    def sureness(self) -> Array:
        return np.where(np.isin(np.arange(len(self.clip)), self.keys.frames), 1, 0.02)

    def inertia(self, mask: Array, grasp: int, release: int) -> float:
        if grasp <= 1 and self.hand(release // 2).sum() < 4:
            return 0.15  # it moves by itself
        soon = min(int(np.searchsorted(self.clip.time, self.clip.time[0] + 0.4)), len(self.clip) - 1)
        restless = np.clip((self.clip.differences[soon][mask] > CHANGED).mean() / 0.1 - 0.3, 0, 1)
        bodily = np.average(self.keys.person[0], weights=self.keys.pooled(mask))
        return float(1 - restless * min(0.2 + 2 * bodily, 0.8))

    def set_scenery(self, masks: list[Array]) -> None:
        """A patch is an object's where it is more like the object than like the first frame outside `masks`."""
        keys = self.keys
        covered = keys.pooled(sum(masks, np.zeros(self.clip.size[::-1]))) > 0.2
        self._scenery = ~ndimage.binary_dilation(covered.reshape(keys.grid[::-1]), iterations=2).ravel()

    def _scenery_for(self, own: Array) -> Array:
        """A twin of the object is no scenery. Scenery that resembles it is far larger than a twin."""
        first = self.keys.first
        twins = self._scenery & ((first @ first[own].T).max(axis=1) > _TWIN)
        return self._scenery & ~twins if 2 < twins.sum() <= 30 else self._scenery

    def find(self, candidate: Candidate) -> Matches:
        mask = candidate.mask
        clip, keys, grid = self.clip, self.keys, cell_grid(self.clip.cells)
        cover = keys.pooled(mask) * (1 - keys.person[0])
        own = cover >= 0.6 * cover.max()
        ownership = self.colours.ownership(mask)
        typical = self.colours.weight(mask, ownership)[mask].mean()
        ownership = _ANY_COLOUR + (1 - _ANY_COLOUR) * np.minimum(ownership / typical, 1)
        weight = self.colours.weight(mask, ownership) * (1 - _PERSON * keys.spread(keys.person[0], clip.size))
        start, leaving, unmoved = self._departure(coarse(weight), candidate.present)
        reference = keys.nearest(leaving)
        around, scenery = keys.pooled(self._surroundings(mask)) > 0.3, self._scenery_for(own)
        stuff = 0.7 * keys.thing[0][own].mean()  # how much it counts against a patch to be no thing

        def gate_of(key: int) -> Array:
            rows, gate = keys.rows[key], np.zeros(len(own))
            alike = np.clip((keys.best_likeness(key, own) - keys.best_likeness(key, scenery) + 0.1) / 0.25, 0, 1)
            # What a shadow falls on is no newcomer, and nor is a look-alike that was moved earlier.
            since, old = np.ones(len(rows)), (alike > 0) & ~around[rows] & (keys.gone[reference][rows] > 0.01)
            since[old] = 1 - keys.cosine(key, reference, rows[old])
            new = np.clip((np.minimum(np.maximum(keys.gone[key], cover > 0.2)[rows], since) - 0.15) / 0.2, 0, 1)
            gate[rows] = alike * new * ((1 - _PERSON * keys.person[key]) * (1 - stuff * (1 - keys.thing[key])))[rows]
            return keys.spread(gate, clip.cells)

        found, gate = [], gate_of(keys.nearest(start))
        for t, flow in enumerate(clip.flows(start), start):
            gate = gate_of(keys.nearest(t)) if t in keys.frames else carry(gate, grid + flow / CELL)
            found.append(gate * self.colours.match(t, ownership) + unmoved(t))
        return Matches(start, leaving, weight, found)
