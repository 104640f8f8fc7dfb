"""Candidates by the backbone's features: the patches of the first frame that left, grouped into objects."""

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from trajskill_core.arrays import Array
from trajskill_perception.candidates import MOST_CANDIDATES, Candidate, edges, regions
from trajskill_perception.clip import CHANGED, FAINT, Clip
from trajskill_perception.keyframes import KeyFrames

_LEAST_EVIDENCE = 0.15
_CORE = 7  # pixels inside an object's patches, beyond which every pixel is the object's whatever its colour


def _top(values: Array) -> Array:
    """The mean of the three largest along the first axis."""
    return np.sort(values, axis=0)[-3:].mean(axis=0)


class Departures:
    """As seen from key frame `until`. Arrays have a row for each key frame up to it and a column for each patch."""

    def __init__(self, clip: Clip, keys: KeyFrames, until: int) -> None:
        self._clip, self._keys, self._difference = clip, keys, clip.differences[keys.frames[until]]
        self._person, self._changed, self._gone, thing = (
            np.array(values[: until + 1]) for values in (keys.person, keys.changed, keys.gone, keys.thing)
        )
        first, cells = keys.first, np.argwhere(np.ones(keys.grid[::-1]))
        self._alike, self._distance, self._thing = first @ first.T, cdist(cells, cells), thing[0]
        self._touching = self._distance < 1.5
        # How far it is unlike its first self from each key frame on, and not merely behind the person.
        self._away = np.minimum.accumulate((np.minimum(2 * self._gone, 1) * self._changed)[::-1])[::-1]
        empty = self._away * (1 - self._person)
        left = empty.max(axis=0) * (1 - self._person[0])
        self._common = self._likeness_to_surroundings(left)
        self._presence = self._votes().cumsum(axis=0)
        # Where an object arrives, the patch it covers has left too. Any two of these signs tell them apart.
        signs = [(0.85 - self._common) / 0.4, self._seen_carried() / 0.3, _top((thing[0] - thing) * empty) / 0.7]
        self.evidence = left * (0.35 + 0.65 * thing[0]) * np.sort(np.clip(signs, 0, 1), axis=0)[1:].mean(axis=0)

    def _likeness_to_surroundings(self, left: Array) -> Array:
        """Features spill onto the scenery around a small object, but its colour does not, so both must agree."""
        keys, changes = self._keys, (self._difference > FAINT) + np.float32(0.02)
        channels = [keys.pooled(channel * changes) / keys.pooled(changes) for channel in cv2.split(self._clip.labs[0])]
        colour = np.stack(channels, axis=-1) / [3, 1, 1]
        spill = np.clip(cdist(colour, colour) / 40 - 0.2, 0, 0.3)
        stayed = ~self._touching[left > 0.6].any(axis=0) & (self._away[-1] < 0.3)
        return _top(np.where(stayed[:, None] & ~self._touching & (self._distance < 6), self._alike - spill, 0))

    def _seen_carried(self) -> Array:
        """How much better it matches something that moves, and is no person, than what was there or is around."""
        keys, flows, sightings = self._keys, self._clip.flows(0), [np.zeros(len(self._alike))]
        for key in range(1, len(self._away)):
            speed, rows = keys.pooled(cv2.magnitude(*cv2.split(flows[keys.frames[key]]))), keys.rows[key]
            carried = (self._changed[key] * np.minimum(speed / 0.7, 1) * (1 - self._person[key]))[rows]
            there = np.flatnonzero(carried > 0.2)
            gain = keys.likeness(key, there) - np.maximum(self._alike[:, rows[there]], self._common[:, None])
            sightings.append((gain * carried[there]).max(axis=1, initial=0) * self._away[key])
        return _top(np.array(sightings))

    def _votes(self) -> Array:
        """1 where a patch is recognised, shadow or not; -1 where its place is seen empty; 0 behind a person."""
        labs = [self._clip.labs[frame] for frame in self._keys.frames[: len(self._gone)]]
        weights = np.array([[0.2, 0.4, 0.4]])
        from_first, from_last = (
            np.array([self._keys.pooled(cv2.transform(cv2.absdiff(lab, end), weights)) for lab in labs])
            for end in (labs[0], labs[-1])
        )
        covered = self._person[-1] > 0.3  # then the last frame does not show how the empty place looks
        emptiness = np.where(covered, np.minimum(self._gone[-1], 0.6), self._gone[-1]) + 1e-3
        votes = np.clip((0.75 - self._gone / emptiness) / 0.2, -1, 1)
        votes[(from_first < 0.4 * from_last) & ~covered] = 1
        votes[from_last < 0.4 * from_first] = -1
        return votes * np.maximum(1 - 2 * self._person, 0)

    def _left_with(self, seed: int) -> Array:
        """A patch left after it was last recognised, and before its place was first seen empty."""
        last, time = self._presence.argmax(axis=0), np.take(self._clip.time, self._keys.frames)
        empty = (self._person < 0.3) & (np.arange(len(self._person))[:, None] > last)
        empty[-1] = True
        earliest, latest = time[last], np.minimum(time[empty.argmax(axis=0)], time[last] + 1.5)
        gap = np.maximum(earliest, earliest[seed]) - np.minimum(latest, latest[seed])
        return gap < 0.5 + 0.15 * self._distance[seed]  # a long object takes a while to slide clear

    def _around(self, seed: int, free: Array) -> Array:
        """The patches that hang together with `seed`, look like it and left with it."""
        sure, patches = self.evidence > 0.5 * self.evidence[seed], np.arange(len(free)) == seed
        members = free & sure & self._left_with(seed) & (self._alike[seed] > 0.25)
        members &= self._thing >= 0.5 * self._thing[seed]
        while (more := members & ~patches & (self._touching[patches] & (self._alike[patches] > 0.45)).any(0)).any():
            patches |= more
        # Where it is the colour of what lies behind it, only its features tell.
        faint = free & ~sure & (self._gone[-1] > 0.3) & (self._person[0] < 0.3) & (self._thing > 0.9)
        faint &= self._alike[patches].max(axis=0) > self._common
        for _ in range(5):
            patches |= faint & self._touching[patches].any(axis=0)
        return patches

    def _candidate(self, patches: Array, seed: int, evidence: float) -> Candidate:
        """The pixels of those patches that stay changed once `seed` has left."""
        until, keys = len(self._gone) - 1, self._keys
        after = np.linspace(min(int(self._presence[:, seed].argmax()) + 2, until), until, 7).round().astype(int)
        later = np.array([self._clip.differences[keys.frames[key]] for key in after])
        difference = np.minimum(np.partition(later, 2, axis=0)[2], self._difference)
        inside = self._keys.spread(patches, self._clip.size) > 0.35
        level = np.clip(0.4 * np.percentile(difference[inside], 75), FAINT / 2, CHANGED)
        filled = ndimage.binary_fill_holes(patches.reshape(self._keys.grid[::-1]))
        whole = (self._keys.spread(filled, self._clip.size) > 0.35).view(np.uint8)
        core = cv2.distanceTransform(whole, cv2.DIST_L1, 3) > _CORE
        parts = regions(core | (inside & (difference > level)))
        mask = np.any([part for part in parts if part.sum() > parts[0].sum() / 4], axis=0) if parts else inside
        votes = self._presence @ (self.evidence * patches * keys.pooled(mask & (difference > level)))
        return Candidate(mask, evidence, keys.frames[int(votes.argmax())])

    def at(self, point: Array) -> Candidate:
        """The object at a pixel."""
        column, row = np.minimum(point / self._clip.size * self._keys.grid, np.subtract(self._keys.grid, 1)).astype(int)
        seed = row * self._keys.grid[0] + column
        return self._candidate(self._around(seed, self.evidence > _LEAST_EVIDENCE), seed, float(self.evidence[seed]))

    def candidates(self) -> list[Candidate]:
        """The likeliest first."""
        smooth = cv2.GaussianBlur(self.evidence.reshape(self._keys.grid[::-1]), (3, 3), 0.6).ravel()
        smooth = np.maximum(smooth, 0.7 * self.evidence)  # an object may be no larger than a patch
        # Features spill onto the plain scenery around an object, so one of its own edges makes a better seed.
        detailed = 0.75 + 0.25 * np.minimum(self._keys.pooled(edges(self._clip.labs[0])) / 25, 1)
        free, found = np.ones(len(smooth), bool), list[Candidate]()
        while len(found) < MOST_CANDIDATES and (smooth * free).max() > _LEAST_EVIDENCE:
            seed = int((smooth * free * detailed).argmax())
            patches = self._around(seed, free)
            found.append(self._candidate(patches, seed, float(smooth[seed])))
            free &= ~(patches | (self._touching[patches].any(axis=0) & self._left_with(seed)))
        return found
