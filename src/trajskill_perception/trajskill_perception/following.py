"""One candidate's path: the likeliest way through the cells that look like it, along the flow where it is hidden."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import linalg, ndimage

from trajskill_core.arrays import Array
from trajskill_perception.candidates import Candidate
from trajskill_perception.clip import CELL, CHANGED, coarse
from trajskill_perception.matching import Matcher, Matches, carry, cell_grid

_JUMP_COST = 0.15  # per cell of motion that the flow does not explain, in units of one frame's full match
_ENOUGH = 0.6  # of the object in view is a full match
_REST = 3  # frames
_BARRED = np.float32(-1e4)


@dataclass(frozen=True)
class Followed:
    candidate: Candidate
    matches: Matches
    path: Array  # (T, 2) its centre
    seen: Array  # (T,) the fraction of it in view
    steps: Array  # (T, 2) the flow's step into each frame

    @cached_property
    def radius(self) -> float:
        return float(np.sqrt(self.candidate.mask.sum() / np.pi))

    @cached_property
    def extent(self) -> float:
        """From its centre to its furthest pixel."""
        pixels = np.argwhere(self.candidate.mask)
        return float(np.linalg.norm(pixels - pixels.mean(axis=0), axis=1).max())


def _cone(score: Array) -> Array:
    """The best of `score` less the cost of the jump from there, for every cell."""
    for _ in range(2):
        ramp = _JUMP_COST * np.arange(len(score), dtype=np.float32)[:, None]
        onward = np.maximum.accumulate(score + ramp) - ramp
        score = np.ascontiguousarray((np.maximum.accumulate((onward - ramp)[::-1])[::-1] + ramp).T)
    return score


def _best_cells(matches: list[Array], flows: list[Array], stirred: list[Array], first: Array) -> Array:
    """Cells (T, 2) by the Viterbi algorithm. Nothing moves from or to a cell whose picture stays the same."""
    grid = cell_grid(matches[0].shape[::-1])
    scores = [np.float32(-2) * np.abs(grid - first).sum(axis=-1, dtype=np.float32)]
    for match, flow, active in zip(matches[1:], flows[1:], stirred[1:], strict=True):
        score = scores[-1]
        if active.any():
            moved = carry(_cone(np.where(active, score, _BARRED)), grid + flow / CELL)
            score = np.where(active, np.maximum(moved, score - _JUMP_COST / 2 * (1 - match) * _speed(flow)), score)
        scores.append(score + match)
    cells = [grid.reshape(-1, 2)[(scores[-1] + 3 * matches[-1]).argmax()].astype(int)]
    for t in range(len(matches) - 1, 0, -1):
        x, y = cell = cells[-1]
        stayed = scores[t - 1][y, x] - _JUMP_COST / 2 * (1 - matches[t][y, x]) * _speed(flows[t][y, x])
        if stirred[t][y, x] and scores[t][y, x] - matches[t][y, x] > stayed + 1e-4:
            jump = np.abs(grid - (cell + flows[t][y, x] / CELL))
            reach = np.where(stirred[t], scores[t - 1] - _JUMP_COST * (jump[..., 0] + jump[..., 1]), _BARRED)
            cell = grid.reshape(-1, 2)[reach.argmax()].astype(int)
        cells.append(cell)
    return np.array(cells[::-1])


def _left_lying(cells: Array, matches: list[Array], changed: list[Array], lying: Array, radius: float) -> Array:
    """End the path where the object stops and something lies from then on: what moves later is a look-alike."""
    for t in range(len(cells) - _REST):
        x, y = cell = cells[t]
        distance = np.linalg.norm(cells - cell, axis=1)
        stops = distance[0] > 2 * radius and distance[t : t + _REST].max() < 1.5
        stays = lying[y, x] > 0.6 and matches[-1][y, x] > 0.33
        strays = distance[t:].max() > 1.5 * radius
        if stops and stays and strays and np.percentile([cover[y, x] for cover in changed[t:]], 10) > 0.6:
            return np.vstack([cells[:t], np.tile(cell, (len(cells) - t, 1))])
    return cells


def _speed(flow: Array) -> Array:
    """In cells."""
    return (np.abs(flow[..., 0]) + np.abs(flow[..., 1])) / CELL


def window(cell: Array, reach: int) -> tuple[slice, slice]:
    x, y = np.maximum(cell, 0).astype(int)
    return np.s_[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]


def _refine(cells: Array, matches: list[Array], flows: list[Array], reach: int, sure: Array) -> tuple[Array, ...]:
    """Pixels (T, 2) that reconcile the object's centroid, where it is seen, with the flow.

    Also gives the fraction of the object in view, and the flow's step into each frame.
    """
    grid, centres, masses, steps = cell_grid(matches[0].shape[::-1]), [], [], []
    for cell, match, flow in zip(cells, matches, flows, strict=True):
        centre = cell
        for _ in range(3):  # mean shift
            near = window(centre.round(), reach)
            mass = match[near].ravel() + 1e-4
            centre = mass @ grid[near].reshape(-1, 2) / mass.sum()
        masses.append(mass.sum())
        centres.append(centre)
        steps.append(-mass @ flow[near].reshape(-1, 2) / masses[-1])
    seen, step = np.minimum(np.array(masses) / masses[0], 1), np.array(steps)
    step[0] = 0
    # An object that turns or recedes looks smaller for good, so each sighting is judged by the best nearby.
    trust = (seen / np.maximum(ndimage.maximum_filter1d(seen, 9), 0.15)) ** 2 * sure + 0.005
    trust[[0, -1]] += 10
    measured, stiffness = (np.array(centres) + 0.5) * CELL - 0.5, np.full(len(seen), 0.3)
    for _ in range(3):  # reweighted, since flow fails outright on fast motion
        stiffness[0] = 0
        pull = stiffness[:, None] * step
        bands = np.array([-stiffness, trust + stiffness + np.roll(stiffness, -1)])
        path = linalg.solveh_banded(bands, trust[:, None] * measured + pull - np.roll(pull, -1, axis=0))
        stiffness = 0.2 / (1 + np.linalg.norm(path - np.roll(path, 1, axis=0) - step, axis=1) / 2)
    return path, seen, step


def follow(matcher: Matcher, candidate: Candidate) -> Followed:
    clip, mask = matcher.clip, candidate.mask
    found, pixels = matcher.find(candidate), np.argwhere(mask)[:, ::-1]
    start, leaving, maps, flows = (
        found.start,
        found.leaving,
        [coarse(found.weight), *found.maps[1:]],
        clip.flows(found.start),
    )
    radius = np.sqrt(len(pixels) / np.pi) / CELL
    sigma, home = max(0.7, 0.6 * radius), ((pixels.mean(axis=0) + 0.5) / CELL - 0.5).round()
    blurred = [cv2.GaussianBlur(match, (0, 0), sigma) for match in maps]
    full = blurred[0][window(home, 1)].max() + 1e-6
    matches = [np.sqrt(np.minimum(image / full, _ENOUGH + (1 - _ENOUGH) * 0.2 * image / full)) for image in blurred]
    strayed = np.maximum(np.linalg.norm(cell_grid(clip.cells) - home, axis=-1) - 1 - radius, 0, dtype=np.float32)
    for t in range(leaving - start + 1):
        matches[t] -= strayed
    spread = np.ones((2 * round(sigma) + 1,) * 2, np.uint8)
    stirred = [cv2.dilate(cells.view(np.uint8), spread) > 0 for cells in clip.stirred[start:]]
    cells, changed = _best_cells(matches, flows, stirred, home), matcher.colours.changed[start:]
    lying = coarse((clip.differences[-1] > CHANGED).astype(np.float32))
    lying *= 1 - np.maximum(matcher.hand(0), matcher.hand(len(clip) - 1))
    cells = _left_lying(cells, matches, changed, lying, radius + 1)
    reach = round(2 * pixels.std(axis=0).max() / CELL) + 1
    path, seen, steps = _refine(cells, maps, flows, reach, matcher.sureness()[start:])
    path, seen, steps = (np.concatenate([values[:1].repeat(start, axis=0), values]) for values in (path, seen, steps))
    return Followed(candidate, found, path, seen, steps)
