"""A thing's look from above, and the search for it: every place and turn is tried against the scene."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy.cluster.vq import vq
from scipy.spatial.distance import cdist

from trajskill_core.arrays import Array, turned
from trajskill_policy.skills.tabletop import PITCH, Tabletop, grown

RECOGNISED = 0.5
"""The least score of a thing that is there."""
_SCALE = np.array([0.14, 0.14, 0.4, 0.011])  # of tint and height; shading changes brightness and little else
_SHADES, _POINTS, _PLACES = 10, 120, 500
_TURNS = np.radians(np.arange(-165, 181, 15))
_HIDDEN = 0.3  # how much a hidden part counts against it
_TURN_COST = 0.03  # per radian, so that a round thing is taken not to have turned


def _features(view: Tabletop, support: float) -> Array:
    return (np.dstack([view.tint, view.height - support]) / _SCALE).astype(np.float32)


def _thinned(values: Array, count: int) -> Array:
    return values[np.random.default_rng(0).permutation(len(values))[:count]]


@dataclass(frozen=True)
class Sighting:
    xy: Array
    yaw: float  # from how it lay when it was learned
    support: float  # the height that it stands on
    score: float = 1.0


@dataclass(frozen=True)
class Thing:
    home: Sighting  # where it was learned
    outline: Array  # (N, 2) every cell that it covers, from its centre
    top: float  # above its support
    shades: Array  # (K, 4) its typical features
    marks: Array  # (P, 2) some of its cells
    shade: Array  # (P,) of each
    beside: Array  # (Q, 2) cells around it that are no part of it

    @classmethod
    def learn(cls, view: Tabletop, mask: Array, support: float) -> "Thing":
        centre, features = view.centres[mask].mean(axis=0), _features(view, support)
        # Its sides show only from this side, and what looks like much of the table would be found all over it.
        crest = view.height - support > 0.6 * (cv2.dilate(view.height, np.ones((3, 3))) - support) - 0.004
        own = _thinned(np.argwhere(telling if (telling := mask & view.occupied & crest).any() else mask), 4 * _POINTS)
        common = (cdist(features[*own.T], _thinned(features[view.known], 300)) < 1.8).mean(axis=1) > 0.15
        own = (own[~common] if (~common).sum() >= 12 else own)[:_POINTS]
        values = features[*own.T]
        shades = values[:1]
        while len(shades) < _SHADES and (errors := vq(values, shades)[1]).max() > 0.6:
            shades = np.vstack([shades, values[np.argsort(errors)[-1 - (errors > 0.6).sum() // 2]]])
        ring = grown(mask, 0.022) & ~grown(mask, 0.012) & view.known
        ring &= vq(features.reshape(-1, 4), shades)[1].reshape(ring.shape) > 1.5
        offsets = view.place(own) - centre, vq(values, shades)[0], _thinned(view.centres[ring], _POINTS // 2) - centre
        top = view.level(mask, 95) - support
        return cls(Sighting(centre, 0.0, support), view.centres[mask] - centre, top, shades, *offsets)

    @cached_property
    def radius(self) -> float:
        return float(np.linalg.norm(self.outline, axis=1).max())

    def footprint(self, view: Tabletop, at: Sighting) -> Array:
        mask = np.zeros(view.known.shape, np.uint8)
        mask[view.index(at.xy + turned(self.outline, at.yaw))] = 1
        return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3))) > 0

    def likeness(self, view: Tabletop, support: float) -> Array:
        """(K, X, Y): of each cell to each of its shades, from 0 to 1."""
        features = _features(view, support)
        squares = np.square(features).sum(axis=-1) + np.square(self.shades).sum(axis=1)[:, None, None]
        return np.exp(np.einsum("kf,xyf->kxy", self.shades, features) - squares / 2) * view.known

    def settled(self, view: Tabletop, at: Sighting) -> Sighting:
        """The sighting, with the support that its measured heights imply."""
        cells = view.index(at.xy + turned(self.marks, at.yaw))
        own = self.has_colour(view)[cells] & view.known[cells]
        lifts = view.height[cells] - self.shades[self.shade, 3] * _SCALE[3]
        return replace(at, support=float(np.median(lifts[own]))) if own.any() else at

    def has_colour(self, view: Tabletop) -> Array:
        """(X, Y): whether a cell has one of its tints, at any height."""
        return vq(_features(view, 0)[..., :3].reshape(-1, 3), self.shades[:, :3])[1].reshape(view.known.shape) < 1.8

    def find(self, view: Tabletop, support: float, allowed: Array, count: int = 2) -> list[Sighting]:
        """The best sightings centred on `allowed` cells, each clear of the better ones."""
        exact, pad = self.likeness(view, support), round(self.radius / PITCH) + 8
        loose = np.array([cv2.dilate(one, np.ones((3, 3))) for one in exact]) * view.known
        layers = [np.minimum((exact + loose) / 1.6, 1), loose, [exact.max(axis=0), view.known]]
        maps = np.pad(np.concatenate(layers), [(0, 0), (pad, pad), (pad, pad)])
        width, flat = maps.shape[2], maps.reshape(len(maps), -1)

        def scores(cells: Array, turns: Array, roughly: bool = False) -> Array:
            marks, beside = (
                ((cells + pad) @ [width, 1])[:, None, None]
                + np.round(turned(points, turns[:, None]) / PITCH).astype(int) @ [width, 1]
                for points in (self.marks, self.beside)
            )
            seen = flat[-1].take(marks).sum(axis=-1)
            found = flat.take(marks + (self.shade + roughly * len(exact)) * flat.shape[1]).sum(axis=-1)
            spill = flat[-2].take(beside).sum(axis=-1) / max(len(self.beside), 1)
            turning = _TURN_COST * np.abs(np.angle(np.exp(1j * turns)))
            return found / (seen + _HIDDEN * (len(self.marks) - seen)) - spill - turning

        side = 2 * round(self.radius / PITCH) + 1
        promise = cv2.blur(exact.max(axis=0), (side, side)) * allowed
        stride, sightings = 2 + (self.radius > 0.08), list[Sighting]()
        sparse = promise[::stride, ::stride]
        cells = stride * np.column_stack(np.unravel_index(np.argsort(-sparse, None)[:_PLACES], sparse.shape))
        cells = cells[promise[*cells.T] > 0.01]
        coarse = scores(cells, _TURNS, roughly=True)
        while len(sightings) < count and len(cells):
            place, turn = np.unravel_index(coarse.argmax(), coarse.shape)
            close = np.clip(cells[place] + np.argwhere(np.ones((5, 5))) - 2, 0, np.subtract(view.known.shape, 1))
            turns = _TURNS[turn] + np.radians(np.arange(-15, 16, 5))
            place, turn = np.unravel_index((fine := scores(close, turns)).argmax(), fine.shape)
            sightings.append(Sighting(view.place(close[place]), float(turns[turn]), support, float(fine.max())))
            clear = PITCH * np.linalg.norm(cells - close[place], axis=1) > max(self.radius, 0.03)
            cells, coarse = cells[clear], coarse[clear]
        return sorted(sightings, key=lambda sighting: -sighting.score)
