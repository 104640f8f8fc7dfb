"""What a skill's moves mean on the table: which thing went where, along which path in space."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from trajskill_core.arrays import Array, interpolate, resample, turned
from trajskill_core.camera import Camera, Frame, subsample
from trajskill_core.cell import Cell
from trajskill_core.errors import InputError
from trajskill_core.skills import Skill
from trajskill_core.timeline import even_steps
from trajskill_core.tracks import Tracks
from trajskill_policy.skills.tabletop import PITCH, RAISED, Tabletop, disc, grown
from trajskill_policy.skills.things import Sighting, Thing

_PATH_POINTS = 48
_LEAST_CELLS = 8
_LEVEL = 0.012  # metres by which the height of a pushed thing may seem to change


@dataclass(frozen=True)
class Step:
    thing: Thing
    destination: Thing | None  # None is a spot on the bare table
    end: Sighting  # of the thing, in the demonstration
    path: Array  # (N, 3) of the middle of its underside; heights are above the table
    push: bool
    dependent: bool  # an earlier step moves its thing or its destination


def _lifted(frame: Frame, pixels: Array) -> Array:
    """Base-frame points of those pixels (N, 2) that have depth, from the nearest surface beside each."""
    depth = cv2.erode(np.where(frame.depth_mm > 0, frame.depth_mm, 65535), np.ones((3, 3)))
    x, y = np.clip(pixels.round(), 0, np.subtract(frame.camera.size, 1)).astype(int).T
    known = depth[y, x] < 65535
    return frame.camera.position + frame.camera.rays(pixels[known]) * depth[y, x][known, None] / 1000


def _part_at(mask: Array, seeds: Array) -> Array:
    """The connected part of `mask` that has most of the `seeds` mask."""
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    votes = np.bincount(labels[seeds & mask], minlength=count + 1)
    return (labels == votes.argmax()) & mask


def _moved_thing(before: Tabletop, after: Tabletop, seeds: Array) -> Thing | None:
    changed = ~after.known | (np.abs(before.height - after.height) > RAISED)
    changed |= np.abs(before.tint - after.tint).max(axis=-1) > 0.2
    left = _part_at(before.occupied & changed, seeds)
    support = after.level(left, 25)
    whole = _part_at(before.height > support + RAISED, seeds)
    # What touches it stays as it was; so does the part of a pushed thing that still covers its own place.
    mask = whole if changed[whole].sum() > 0.85 * whole.sum() or not grown(whole, 0.01)[left].any() else None
    if mask is None:
        own = Thing.learn(before, left, support).likeness(before, support).max(axis=0) > 0.5
        mask = _part_at(whole & (left | own), seeds)
    return Thing.learn(before, mask, support) if mask.sum() >= _LEAST_CELLS else None


def _enclosure(view: Tabletop, xy: Array, parts: Array) -> Array:
    """What a broken rim around `xy` encloses, if there is one: it may be partly hidden, or out of the picture."""
    rays = view.index(xy + turned(np.arange(1, 36)[:, None, None] * [PITCH, 0], np.radians(np.arange(0, 360, 10))))
    labels = ndimage.label(grown(parts, 0.01))[0] * parts
    hits, mask = labels[rays], np.zeros(parts.shape, np.uint8)
    first = (hits > 0).argmax(axis=0), np.arange(hits.shape[1])
    rim = (hits[first] == np.bincount(hits[first], hits[first] > 0).argmax()) & (hits[first] > 0)
    if rim.mean() > 0.55:
        corners = np.column_stack([axis[first][rim] for axis in rays[::-1]]).astype(np.int32)
        cv2.fillConvexPoly(mask, cv2.convexHull(corners), 1)
    return mask > 0


def _destination(before: Tabletop, xy: Array, moved: Array) -> Thing | None:
    """The thing that lay at `xy`: the largest round part of what is enclosed there, with its corners."""
    parts = cv2.morphologyEx((before.occupied & ~grown(moved, 0.005)).view(np.uint8), cv2.MORPH_CLOSE, disc(0.01))
    hidden = ~before.known & (cv2.morphologyEx(parts, cv2.MORPH_CLOSE, disc(0.045)) > 0)  # behind a near wall
    filled = ndimage.binary_fill_holes(hidden | (parts > 0))
    if not filled[before.index(xy)]:
        filled |= _enclosure(before, xy, parts > 0)
    inside = PITCH * ndimage.distance_transform_edt(filled)
    radii = inside * (np.linalg.norm(before.centres - xy, axis=-1) < inside)
    if radii.max() < 0.014:
        return None
    core = _part_at(inside > 0.7 * radii.max(), radii == radii.max())
    mask = grown(core, 0.85 * radii.max()) & filled
    return Thing.learn(before, mask, 0.0) if (mask & before.occupied).sum() >= _LEAST_CELLS else None


def _path(tracks: Tracks, camera: Camera, first: Array, last: Array) -> Array:
    """(N, 3) from the camera: the tracks' middle, at a smooth depth fitted to their readings."""
    assert tracks.depth is not None
    pixels, along = tracks.path(), np.linspace(0, 1, _PATH_POINTS)
    rows = even_steps(pixels, along)
    ends = (np.array([first, last]) - camera.position) @ camera.base_from_camera[:3, 2]
    read = np.flatnonzero((np.count_nonzero(tracks.depth, axis=1) > 2) & (tracks.time >= tracks.grasp[0]))
    read = read[tracks.time[read] <= tracks.release[0]]
    at = np.interp(read, rows, along)
    # A track that slips off the thing reads the background, which is always further.
    excess = np.array([np.percentile(row[row > 0], 30) for row in tracks.depth[read]]) - np.interp(at, [0, 1], ends)
    waves, weights, bend = np.pi * np.arange(1, 5), np.ones(len(at)), np.zeros(4)
    for _ in range(6):
        design = np.sin(at[:, None] * waves)
        normal = design.T @ (weights[:, None] * design) + np.diag(0.002 * waves**2)
        bend = np.linalg.solve(normal, design.T @ (weights * excess))
        weights = 1 / (1 + ((excess - design @ bend) / 0.02) ** 2)
    depth = np.interp(along, [0, 1], ends) + np.sin(along[:, None] * waves) @ bend
    return camera.rays(interpolate(rows, np.arange(len(pixels)), pixels)) * depth[:, None]


def _slid(tracks: Tracks, camera: Camera) -> bool:
    """Whether some of the tracks keep their height all the way. Others may be on the hand that pushes."""
    assert tracks.depth is not None
    heights = np.where(tracks.depth > 0, camera.rays(tracks.xy)[..., 2] * tracks.depth, np.nan)
    level = (np.abs(heights - heights[0]) < _LEVEL).sum(axis=1) >= 0.25 * np.isfinite(heights).sum(axis=1).clip(min=1)
    return bool(level[even_steps(tracks.path(), np.linspace(0, 1, 20)).astype(int)].mean() > 0.8)


def _step(tracks: Tracks, frames: list[Frame], views: list[Tabletop], earlier: list[Step]) -> Step | None:
    """`frames` and `views` are the first of all, and those before and after the move."""
    (opening, before, after), camera = views, frames[0].camera
    placed = np.zeros(before.known.shape, bool)
    for step in earlier:
        placed |= step.thing.footprint(before, step.end)
    firsts, lasts = (_lifted(*pair) for pair in zip(frames[1:], tracks.xy[[0, -1]], strict=True))
    if not (again := len(firsts) and placed[before.index(firsts[:, :2])].mean() > 0.5):
        firsts = _lifted(frames[0], tracks.xy[0])  # between two moves, a hand may be in the way
    shown, seeds = before if again else opening, np.zeros(before.known.shape, bool)
    seeds[before.index(firsts[:, :2])] = True
    if not (len(firsts) and len(lasts) and (thing := _moved_thing(shown, after, grown(seeds, PITCH)))):
        return None
    first, last = (np.median(points[points[:, 2] >= np.median(points[:, 2])], axis=0) for points in (firsts, lasts))
    spot, own = last[:2] + thing.home.xy - first[:2], thing.footprint(before, thing.home)
    guess = Sighting(spot, 0.0, before.level(before.within(spot, 0.02) & ~own, 40), 0.35)
    end = max([guess, *thing.find(after, guess.support, after.within(spot, 0.05), 1)], key=lambda one: one.score)
    start, finish = (np.append(one.xy, one.support) for one in (thing.home, end))
    if push := abs(finish[2] - start[2]) < RAISED and _slid(tracks, camera):
        rays = camera.rays(resample(tracks.path(), _PATH_POINTS))
        path = rays / rays[:, 2:] * (first - camera.position)[2]
    else:
        path = _path(tracks, camera, first, first + finish - start)
    path, along = path - path[0], np.linspace(0, 1, len(path))[:, None]
    path += start + along * (finish - start - path[-1])
    path[:, 2] = np.maximum(path[:, 2], min(start[2], finish[2]))
    onto = bool(placed[before.index(end.xy)])
    destination = _destination(before if onto else opening, end.xy, own)
    return Step(thing, destination, end, path, bool(push), bool(onto or again))


def understand(skill: Skill, now: Frame, cell: Cell) -> list[Step]:
    """`now` is a frame of the camera that filmed it."""
    camera = now.camera.resized(skill.tracks.size)
    present, then = subsample(now.depth_mm, camera.size).astype(float), skill.depth_mm[0]
    both = (present > 0) & (then > 0)
    if not both.any() or np.median(np.abs(present - then)[both]) > 15:
        raise InputError("The camera is not where it was for the demonstration. Put it back, or show the task again.")
    frames = [Frame(colour, depth, camera) for colour, depth in zip(skill.colour, skill.depth_mm, strict=True)]
    views, steps = [Tabletop.of(frame, cell) for frame in frames], list[Step]()
    for move in range(skill.tracks.moves):
        if not (
            step := _step(
                skill.tracks.only(move),
                [frames[0], *frames[move : move + 2]],
                [views[0], *views[move : move + 2]],
                steps,
            )
        ):
            raise InputError(
                f"The demonstration's depth shows no object where step {move + 1} begins. It must stand at least 1 cm "
                "high inside the workspace, and be neither clear nor mirror-like."
            )
        if np.linalg.norm(step.path[-1] - step.path[0]) < 0.03:
            raise InputError(f"Step {move + 1} ends where it began. A skill's steps each take a thing somewhere else.")
        steps.append(step)
    return steps
