"""One step in the present scene: where its things are now, and the demonstrated path warped to them."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from trajskill_core.arrays import Array, resample, turned
from trajskill_core.camera import Frame
from trajskill_core.cell import Cell
from trajskill_core.errors import TaskError
from trajskill_core.tracks import Tracks
from trajskill_policy.skills.lesson import Step
from trajskill_policy.skills.tabletop import PITCH, RAISED, Tabletop, disc, grown
from trajskill_policy.skills.things import RECOGNISED, Sighting, Thing

HAND_REACH, HAND_ABOVE = 0.11, 0.035
"""The Franka Hand's half length, and how far above the fingertips its body begins."""
TALL = 0.06
"""Higher than a basket's rim."""
_AS_GOOD = 0.85  # of the best score makes a second sighting a rival
_IN_PLACE = 0.04  # metres that a scene may be reset from where it was
_CLEARANCE = 0.025
_TRACKS = 16


@dataclass(frozen=True)
class Look:
    """The scene, with the arm out of the way."""

    frame: Frame
    cell: Cell

    @cached_property
    def view(self) -> Tabletop:
        return Tabletop.of(self.frame, self.cell)

    @cached_property
    def reachable(self) -> Array:
        low, high = (np.array(corner[:2]) for corner in (self.cell.workspace_min, self.cell.workspace_max))
        return np.all((self.view.centres > low) & (self.view.centres < high), axis=2)

    def sightings(self, thing: Thing, supports: list[float], allowed: Array | None = None) -> list[Sighting]:
        """The best first, standing on any of those heights."""
        heights = [one for n, one in enumerate(supports) if all(abs(one - other) > 0.012 for other in supports[:n])]
        found = [thing.find(self.view, height, self.reachable if allowed is None else allowed) for height in heights]
        return sorted((one for some in found for one in some), key=lambda one: -one.score)

    def only(self, thing: Thing, supports: list[float], name: str, as_shown: bool) -> Sighting:
        """The one such thing in the workspace or, if `as_shown`, where the demonstration had it."""
        found = self.sightings(thing, supports, self.view.within(thing.home.xy, _IN_PLACE) if as_shown else None)
        if not found or found[0].score < RECOGNISED:
            unreset = "is not where the demonstration had it: the scene was not reset. Put it back."
            missing = "is missing. Put it in the workspace, in the camera's view and clear of other things."
            raise TaskError(f"The {name} {unreset if as_shown else missing}")
        best = found[0]
        for other in found[1:] if not as_shown else ():
            if other.score > _AS_GOOD * best.score and np.linalg.norm(other.xy - best.xy) > max(thing.radius, 0.03):
                places = " and at ".join("({:.2f}, {:.2f})".format(*one.xy) for one in (best, other))
                raise TaskError(f"The {name} is ambiguous: there is one at {places}. Take one away.")
        return best


def _warped(path: Array, start: Array, end: Array) -> Array:
    """Turned and stretched along its chord to new ends. It keeps its height, and swings no wider."""
    points = (path[:, :2] - path[0, :2]) @ [1, 1j]
    old, new = points[-1] + 1e-9, (end - start)[:2] @ [1, 1j] + 1e-9
    unit, along = points / old, np.linspace(0, 1, len(path))
    moved = new * (unit.real + 1j * unit.imag * min(abs(old / new), 1))
    height = path[:, 2] + np.interp(along, [0, 1], [start[2] - path[0, 2], end[2] - path[-1, 2]])
    return np.column_stack([start[0] + moved.real, start[1] + moved.imag, height])


@dataclass(frozen=True)
class Errand:
    step: Step
    look: Look
    start: Sighting
    end: Sighting
    area: Array  # the cells on which the thing counts as delivered
    headroom: float = 0.0  # to leave over tall things, beyond the usual

    @classmethod
    def of(cls, step: Step, look: Look, start: Sighting, as_shown: bool) -> "Errand":
        view, end, tolerance = look.view, step.end, 0.03
        area = np.ones(view.known.shape, bool)
        if goal := step.destination:
            there = look.only(goal, [0.0], "destination", as_shown)
            end = replace(end, xy=there.xy + turned(end.xy - goal.home.xy, there.yaw), yaw=end.yaw + there.yaw)
            area, tolerance = ~grown(~goal.footprint(view, there), 0.01), 0.12
        if step.push:
            tolerance = 0.03
        tolerance = min(tolerance, max(float(np.linalg.norm(step.path[-1] - step.path[0])) / 2, 0.015))
        errand = cls(step, look, start, end, (area | view.within(end.xy, 0.012)) & view.within(end.xy, tolerance))
        return errand if step.push or not goal else replace(errand, end=replace(end, xy=errand._roomiest()))

    def _roomiest(self) -> Array:
        """The demonstrated spot, or one near it that leaves the thing and the fingers more room."""
        view, outline = self.look.view, self.step.thing.outline
        room = PITCH * ndimage.distance_transform_edt(self.others < self.end.support + 0.01)
        across = np.linalg.eigh(np.cov(outline.T))[1][:, 0]
        fingers = np.outer([-1, 1], across) * (np.abs(outline @ across).max() + 0.012)
        points = turned(np.vstack([outline[::3], fingers]), self.end.yaw)
        spots = np.vstack([self.end.xy, view.centres[self.area & view.within(self.end.xy, 0.05)]])
        gaps = room[view.index(spots[:, None] + points)].clip(max=0.025)
        merit = gaps.min(axis=1) + gaps.mean(axis=1) - 0.2 * np.linalg.norm(spots - self.end.xy, axis=1)
        return spots[merit.argmax()]

    @property
    def is_done(self) -> bool:
        return self.holds(self.start)

    def holds(self, thing: Sighting) -> bool:
        """Whether a thing lies on the area, and on nothing that lifts it over the destination's rim."""
        rim = self.step.destination.top if self.step.destination else 0.0
        level = self.end.support - 0.015 < thing.support < max(self.end.support + 0.008, rim - 0.004)
        return level and bool(self.area[self.look.view.index(thing.xy)])

    @cached_property
    def own(self) -> Array:
        """The thing's cells."""
        view, thing = self.look.view, self.step.thing
        footprint = thing.footprint(view, self.start)
        alike = thing.likeness(view, self.start.support).max(axis=0) > 0.2
        return (footprint | (grown(footprint, 0.015) & alike)) & (view.height > self.start.support + RAISED)

    @cached_property
    def others(self) -> Array:
        """The height of everything else, without single stray cells."""
        height = (self.look.view.height * ~grown(self.own, 0.008)).astype(np.float32)
        return ndimage.rank_filter(height, -3, 3).clip(max=height)

    def overhead(self, reach: float) -> Array:
        """Per cell, the height of the tallest other thing within `reach`."""
        return cv2.dilate(self.others, disc(reach))

    def least_height(self, path: Array, slack: float) -> Array:
        """Along a path (N, 3), for the thing's underside and the hand above it to clear everything within `slack`."""
        at, thing = self.look.view.index(path[:, :2]), self.step.thing
        hand = self.overhead(HAND_REACH + slack)[at] - HAND_ABOVE - thing.top / 2
        return np.maximum(self.overhead(thing.radius + slack)[at], hand)

    @cached_property
    def path(self) -> Array:
        """(N, 3), as `Step.path`. A carry is raised over whatever now stands in its way."""
        view, cell, thing = self.look.view, self.look.cell, self.step.thing
        under = self.others[thing.footprint(view, self.end)]
        rest = max(self.end.support, float(np.percentile(under, 85)) if not self.step.push else 0)
        start, end = np.append(self.start.xy, self.start.support), np.append(self.end.xy, rest)
        path = _warped(self.step.path, start, end)
        inner = np.add(cell.workspace_min[:2], 0.07), np.subtract(cell.workspace_max[:2], 0.04)
        path[:, :2] = path[:, :2].clip(
            *(bound([limit, start[:2], end[:2]], 0) for bound, limit in zip((np.min, np.max), inner, strict=True))
        )
        if self.step.push:
            return resample(path, 160)
        needed = self.least_height(path, 0.01)
        needed += _CLEARANCE + self.headroom * (needed > TALL)
        lift = ndimage.maximum_filter1d(np.maximum(needed - path[:, 2], 0), 7)
        path[:, 2] = np.maximum(path[:, 2] + ndimage.uniform_filter1d(lift, 7), needed)
        return resample(np.vstack([start, path, end]), 160)

    def in_base(self, points: Array) -> Array:
        """Heights above the table, as the arm knows them."""
        return points + np.array([0, 0, self.look.cell.table_height])

    def tracks(self, bend: Array | float = 0.0) -> Tracks:
        """The warped path as the camera would see points on the thing take it, with its end moved by `bend`."""
        view, camera = self.look.view, self.look.frame.camera
        cells = np.argwhere(self.own)[np.linspace(0, self.own.sum() - 1, _TRACKS).astype(int)]
        height = (view.height[*cells.T] + self.start.support) / 2
        points = np.column_stack([view.place(cells), height]) + (self.path - self.path[0])[:, None]
        points[..., :2] += np.linspace(0, 1, len(points))[:, None, None] * bend
        points[..., 2] += points[..., :2] @ view.plane[:2] + view.plane[2]
        rows = len(points)
        visible, time, move = np.ones((rows, _TRACKS), bool), np.linspace(0, 1, rows), np.zeros(_TRACKS, int)
        return Tracks(camera.project(points), visible, time, move, camera.size)
