"""Finds the manipulated object and its path, without a prompt.

Whatever was moved has left its place by the last frame. Each such region of the first frame is followed through
the clip by its colours and by dense flow, and the one that travels most convincingly is the object.
"""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy import linalg, ndimage

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.progress import Progress
from trajskill_perception.change import Backdrop, edges, skin_likeness
from trajskill_perception.clip import Clip
from trajskill_perception.flow import DenseFlow

_CELL = 4  # pixels per cell of the path search
_BINS = (16, 43, 43)
_LEAST_AREA = 14
_MOST_CANDIDATES = 8
_JUMP_COST = 0.12  # per cell of motion that the flow does not explain, in units of one frame's full match
_LEAST_SCORE = 0.045


@dataclass(frozen=True)
class Followed:
    weight: Array  # (H, W) how surely each pixel of the first frame is the object
    path: Array  # (T, 2) its centre
    seen: Array  # (T,) the fraction of it in view
    score: float


def _cone(score: Array) -> Array:
    """The best of `score` less the cost of the jump from there, for every cell."""
    for _ in range(2):
        ramp = _JUMP_COST * np.arange(score.shape[1], dtype=np.float32)
        rightward = np.maximum.accumulate(score + ramp, axis=1) - ramp
        score = (np.maximum.accumulate((rightward - ramp)[:, ::-1], axis=1)[:, ::-1] + ramp).T
    return score


def _regions(mask: Array) -> list[Array]:
    """Connected parts of `mask`, largest first."""
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(labels.ravel())[1:]
    return [labels == index + 1 for index in np.argsort(-areas)[: 3 * _MOST_CANDIDATES] if areas[index] >= _LEAST_AREA]


class ObjectSearch:
    def __init__(self, clip: Clip, progress: Progress) -> None:
        self.clip = clip
        self.cells = (clip.size[0] // _CELL, clip.size[1] // _CELL)
        labs = [cv2.cvtColor(frame, cv2.COLOR_RGB2Lab) for frame in clip.frames]
        first, last = Backdrop(labs[0]), Backdrop(labs[-1])
        self.vacated = last.changed(labs[0])
        self.first, self.lost_edges = labs[0], edges(labs[0]) - edges(labs[-1])
        self.changed = [first.changed(lab) for lab in labs]
        self.traffic = np.mean([first.changed(lab) & last.changed(lab) for lab in labs[::3]], axis=0)
        self.codes = [self._code(lab) for lab in labs]
        busiest = np.argsort([changed.sum() for changed in self.changed])[len(labs) // 2 :]
        self.usual = np.mean([self._histogram(self.codes[t][self.changed[t]]) for t in busiest[::3]], axis=0)
        flow, self.flows = DenseFlow(fast=True), []  # backwards, from each frame to the one before
        for index, (before, after) in enumerate(pairwise(clip.grey())):
            progress(index / len(labs))
            self.flows.append(self._coarse(flow(after, before)))

    @staticmethod
    def _code(lab: Array) -> Array:
        lightness, a, b = (channel.astype(np.int32) for channel in cv2.split(lab))
        return (((lightness >> 4) * _BINS[1] + a // 6) * _BINS[2] + b // 6).astype(np.uint16)

    @staticmethod
    def _histogram(codes: Array) -> Array:
        counts = np.bincount(codes, minlength=np.prod(_BINS)).reshape(_BINS).astype(np.float32)
        return ndimage.gaussian_filter(counts, (0.8, 0.5, 0.5), truncate=2).ravel()

    def _coarse(self, image: Array) -> Array:
        return cv2.resize(
            image[: self.cells[1] * _CELL, : self.cells[0] * _CELL], self.cells, interpolation=cv2.INTER_AREA
        )

    def candidates(self) -> list[tuple[Array, bool]]:
        """Masks of the vacated regions; of one that may hold a hand too, the patches with the most contrast.

        Each comes with whether it is such a patch, attached to something larger.
        """
        diagonal, found = np.hypot(*self.clip.size), []
        detail = cv2.GaussianBlur(self.lost_edges, (0, 0), 0.012 * diagonal)
        for region in _regions(cv2.morphologyEx(self.vacated.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))):
            extent = np.linalg.norm(np.ptp(np.argwhere(region), axis=0))
            if extent < 0.22 * diagonal:
                found.append((region, False))
                continue
            left = detail * region
            for _ in range(4):
                y, x = np.unravel_index(left.argmax(), left.shape)
                distance = np.hypot(*np.ogrid[-y : left.shape[0] - y, -x : left.shape[1] - x])
                patch = region & (distance < 0.05 * diagonal) & (left > 0.4 * left[y, x])
                found += [(part, True) for part in _regions(patch)[:1]]
                left[distance < 0.07 * diagonal] = 0
        found = [one for one in found if self._contrast(one[0]) > 0]
        return sorted(found, key=lambda one: -self._contrast(one[0]) * np.sqrt(one[0].sum()))[:_MOST_CANDIDATES]

    def entry(self) -> Array:
        """The pixel at the picture's edge where most passes."""
        activity = cv2.GaussianBlur(self.traffic, (0, 0), 6)
        activity[1:-1, 1:-1] = 0
        return np.array(np.unravel_index(activity.argmax(), activity.shape))[::-1]

    def _contrast(self, mask: Array) -> float:
        """Positive where something left; negative where something arrived."""
        return float(self.lost_edges[cv2.dilate(mask.view(np.uint8), np.ones((3, 3))) > 0].mean())

    def follow(self, mask: Array, attached: bool) -> Followed:
        # A colour counts as far as this region, rather than the arm or anything else that moves, accounts for it.
        own = self._histogram(self.codes[0][mask])
        ownership = own / np.maximum(np.maximum(self.usual, own), 0.02)
        weight = ownership[self.codes[0]] * mask
        radius = np.sqrt(mask.sum() / np.pi)
        matches = [
            self._coarse(ownership.take(codes) * (changed | mask))
            for codes, changed in zip(self.codes, self.changed, strict=True)
        ]
        blurred = [cv2.GaussianBlur(match, (0, 0), max(0.7, 0.7 * radius / _CELL)) for match in matches]
        peaks = self._best_path([np.sqrt(np.minimum(image / (blurred[0].max() + 1e-9), 1)) for image in blurred])
        path, seen, steps = self._refine(peaks, matches, np.argwhere(mask).std(axis=0).max())

        travel, moves = np.linalg.norm(path[-1] - path[0]), np.diff(path, axis=0)
        unexplained = np.linalg.norm(moves - steps[1:], axis=1).sum() / (np.linalg.norm(moves, axis=1).sum() + 1)
        onset = np.argmax(np.linalg.norm(path - path[0], axis=1) > 0.2 * travel)
        reached_for = self.changed[onset].sum() / max(changed.sum() for changed in self.changed)
        margin = (np.minimum(path, self.clip.size - path) / self.clip.size).min(axis=1).mean()
        evidence = [
            np.clip(travel / max(0.08 * np.hypot(*self.clip.size), 2 * radius), 0, 1) ** 2,  # it went somewhere
            weight.sum() / (weight.sum() + _LEAST_AREA),  # it is more than a speck
            np.sqrt(weight.sum() / mask.sum()),  # its colours are its own
            np.sqrt(seen.mean() * seen[-1]),  # it stays in view
            np.tanh(self._contrast(mask) / 25),  # it is no shadow
            np.exp(-2 * unexplained**2),  # it moves with the flow
            1 - (0.85 if attached else 0.5) * skin_likeness(self.first[mask]),  # it is no hand
            0.3 + 0.7 * min(1, 1.5 * reached_for),  # the hand moved first
            0.5 if attached else 1,  # what lies on its own is no sleeve
            min(1, 0.3 + 8 * margin),  # nor is what keeps away from the picture's edge
        ]
        return Followed(weight, path, seen, float(np.prod(evidence)))

    def _best_path(self, matches: list[Array]) -> Array:
        """Cells (T, 2) that best match the object and agree with the flow, by the Viterbi algorithm."""
        grid = np.stack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in self.cells)), axis=-1)
        scores = [1e3 * (matches[0] - 1)]
        for match, flow in zip(matches[1:], self.flows, strict=True):
            reachable = np.ascontiguousarray(_cone(scores[-1]))
            scores.append(
                match + cv2.remap(reachable, grid + flow / _CELL, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            )
        path = [grid.reshape(-1, 2)[(scores[-1] + 4 * matches[-1]).argmax()]]
        for score, flow in zip(scores[-2::-1], self.flows[::-1], strict=True):
            x, y = path[-1] + flow[int(path[-1][1]), int(path[-1][0])] / _CELL
            jump = np.abs(grid[..., 0] - x) + np.abs(grid[..., 1] - y)
            path.append(grid.reshape(-1, 2)[(score - _JUMP_COST * jump).argmax()])
        return np.array(path[::-1], dtype=int)

    def _refine(self, peaks: Array, matches: list[Array], extent: float) -> tuple[Array, Array, Array]:
        """Pixels (T, 2) that reconcile the object's centroid, where it is seen, with the flow.

        Also gives the fraction of the object in view, and the flow's step into each frame.
        """
        reach = round(2 * extent / _CELL) + 1
        centres, masses, steps = [], [], []
        for (x, y), match, flow in zip(peaks, matches, [0 * self.flows[0], *self.flows], strict=True):
            window = np.s_[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
            mass = match[window] + 1e-6
            masses.append(mass.sum())
            centres.append(np.add(ndimage.center_of_mass(mass)[::-1], [window[1].start, window[0].start]))
            steps.append(-(flow[window] * mass[..., None]).sum(axis=(0, 1)) / mass.sum())
        seen = np.minimum(np.array(masses) / masses[0], 1)
        trust, stiffness = seen**2 + 0.02, 0.15
        trust[[0, -1]] += 10
        bands = np.array([np.full(len(seen), -stiffness), trust + 2 * stiffness])
        bands[1, [0, -1]] -= stiffness
        pull = np.array(steps) - np.roll(steps, -1, axis=0)
        measured = (np.array(centres) + 0.5) * _CELL - 0.5
        return linalg.solveh_banded(bands, trust[:, None] * measured + stiffness * pull), seen, np.array(steps)


def _settle(path: Array, slack: float) -> Array:
    """Pin a path to its ends before and after the move: a hand that covers a still object shifts its centroid."""
    from_start, from_end = (np.linalg.norm(path - end, axis=1) for end in path[[0, -1]])
    middle = np.argmax(from_start > from_end)
    grasp, release = np.flatnonzero(from_start[:middle] <= slack)[-1], middle + np.argmax(from_end[middle:] <= slack)
    settled = path.copy()
    settled[:grasp], settled[release + 1 :] = path[0], path[-1]
    return settled


def find_object(clip: Clip, progress: Progress) -> Followed:
    search = ObjectSearch(clip, progress)
    followed = [search.follow(*candidate) for candidate in search.candidates()]
    top = max((one.score for one in followed), default=0)
    if top < _LEAST_SCORE:
        raise InputError(
            f"No object is moved in {clip.name}, or none clearly enough to follow. Film with a fixed camera, "
            "from before the grasp to after the release, with the object in view at both ends."
        )
    # Of a hand and what it holds, the object is the further from where the arm enters the picture.
    entry = search.entry()
    rivals = [one for one in followed if one.score > top / 3]
    best = max(rivals, key=lambda one: one.score * np.linalg.norm(one.path - entry, axis=1).mean() ** 3)
    radius = np.sqrt(np.count_nonzero(best.weight) / np.pi)
    return Followed(best.weight, _settle(best.path, 1 + 0.25 * radius), best.seen, best.score)
