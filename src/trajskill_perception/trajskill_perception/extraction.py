"""A demonstration's tracks, by the default object-centred sampling or by the paper's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import rescale_pixels
from trajskill_core.errors import InputError
from trajskill_core.progress import Progress, ignore, part
from trajskill_core.tracks import Tracks
from trajskill_perception import keypoints, sampling
from trajskill_perception.clip import MAX_SECONDS, RATE, Clip
from trajskill_perception.demos import Demo, Frames
from trajskill_perception.flow import DenseFlow, Flow
from trajskill_perception.search import Search
from trajskill_perception.steadying import transform

BUDGET = 16
"""The paper's N_max, and the default sampling's tracks a move."""
METHODS = ("object", "paper")
_PAPER_STRIDE = 4
_LEAST_FRAMES = 4
_END_SIZE = (384, 256)
_JITTER = 0.02  # seconds that a frame may come early


@dataclass(frozen=True)
class Selection:
    """The user's corrections. Pixels are the source's, and seconds count from its first frame."""

    objects: Sequence[Sequence[float]] = ()  # (x, y) on each moved object, at `start`
    roi: Sequence[int] = ()  # (x, y, width, height) of the part of the picture to use
    start: float = 0.0
    end: float = np.inf

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end:
            raise InputError(f"--start must be 0 or more and before --end; they are {self.start} and {self.end}.")

    def box(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        x, y, width, height = self.roi or (0, 0, *size)
        if min(x, y, width - 1, height - 1) < 0 or x + width > size[0] or y + height > size[1]:
            raise InputError(f"--roi X,Y,WIDTH,HEIGHT must lie within the {size[0]} × {size[1]} picture.")
        if not all(x <= point[0] < x + width and y <= point[1] < y + height for point in self.objects):
            raise InputError(f"--object X,Y must lie between {x},{y} and {x + width - 1},{y + height - 1}.")
        return x, y, width, height


EVERYTHING = Selection()


class Extraction:
    """Takes a demonstration's frames one by one, as a file or a camera gives them."""

    def __init__(
        self, name: str, selection: Selection = EVERYTHING, flow: Flow | None = None, backbone: bool = True
    ) -> None:
        self.clip, self._selection, self._flow = Clip(name, flow), selection, flow
        self.search = Search(self.clip, backbone)
        self._origin: float | None = None
        self._due, self._skipped = selection.start, list[tuple[float, Array]]()
        self._ends: list[Array] = []

    def add(self, seconds: float, image: Array) -> float:
        """Gives the seconds since the first frame."""
        if self._origin is None:
            self._origin, self._size = seconds, (image.shape[1], image.shape[0])
            self._box = self._selection.box(self._size)
        if image.shape[1::-1] != self._size:
            raise InputError(f"The frames of {self.clip.name} change size. Record with one camera setting.")
        seconds, (x, y, width, height) = seconds - self._origin, self._box
        later = not self.clip.time or seconds > self.clip.time[-1]
        if later and self._selection.start - 1e-6 <= seconds <= self._selection.end + 1e-6:
            self._skipped = [(seconds, image[y : y + height, x : x + width])]
            self._ends = [*self._ends[:1], image]
            if seconds >= self._due - _JITTER:
                self.clip.add(*self._skipped.pop())
                self._due = max(self._due, seconds - _JITTER) + 1 / RATE
        return seconds

    def finish(self) -> None:
        """Keep the very last frame, whatever the rate."""
        if self._skipped:
            self.clip.add(*self._skipped.pop())

    def tracks(self, method: str = "object", seed: int = 0, progress: Progress = ignore) -> Tracks:
        """Of the frames so far."""
        clip, rng = self.clip, np.random.default_rng(seed)
        if len(clip) < _LEAST_FRAMES:
            within = "" if self._selection.start == 0 and np.isinf(self._selection.end) else " from --start to --end"
            raise InputError(f"{clip.name} has only {len(clip)} usable frames{within}. Record the whole move.")
        found = self._on_objects(rng, progress) if method == "object" else self._as_in_paper(rng, progress)
        xy = transform(found.xy, np.array(clip.drift))
        visible = found.visible & ((xy > -0.5) & (xy < np.subtract(clip.size, 0.5))).all(axis=-1)
        xy = rescale_pixels(xy, clip.size, clip.source_size) + self._box[:2]
        ends = np.array([cv2.resize(image, _END_SIZE, interpolation=cv2.INTER_AREA) for image in self._ends])
        return replace(found, xy=xy.astype(np.float32), visible=visible, size=self._size, ends=ends)

    def _on_objects(self, rng: np.random.Generator, progress: Progress) -> Tracks:
        clip, time = self.clip, np.array(self.clip.time)
        points = [np.subtract(point, self._box[:2]) * clip.size / clip.source_size for point in self._selection.objects]
        moves = self.search.moves(points, progress)
        xy, visible = zip(*(keypoints.track(clip, move, BUDGET, rng) for move in moves), strict=True)
        numbers = np.repeat(np.arange(len(moves)), [each.shape[1] for each in xy])
        grasp, release = time[[move.grasp for move in moves]], time[[move.release for move in moves]]
        confidence = np.array([move.confidence for move in moves])
        return Tracks(np.hstack(xy), np.hstack(visible), time, numbers, clip.size, grasp, release, confidence)

    def _as_in_paper(self, rng: np.random.Generator, progress: Progress) -> Tracks:
        """Eq. 1-6 as written."""
        clip, flow = self.clip, self._flow or DenseFlow()
        grey = [cv2.extractChannel(lab, 0) for lab in clip.labs]
        candidates = sampling.candidate_grid(clip.size, _PAPER_STRIDE, rng)
        probability = sampling.probabilities(np.linalg.norm(flow.each(grey[:1], grey[1:2])[0], axis=-1), candidates)
        if not probability.any():
            raise InputError(f"Nothing moves at the start of {clip.name}, where Eq. 2 looks. Use --sampling object.")
        points = sampling.draw_keypoints(candidates, probability, sampling.draw_count(BUDGET, rng), rng)

        def flows() -> Iterator[Array]:
            for at in range(0, len(grey) - 1, flow.batch):
                progress(at / len(grey))
                yield from flow.each(grey[:-1][at : at + flow.batch], grey[at + 1 : at + 1 + flow.batch])

        xy = sampling.propagate(points, flows())
        return Tracks(xy, np.ones(xy.shape[:2], bool), np.array(clip.time), np.zeros(len(points), int), clip.size)


def _depth_at(tracks: Tracks, depths: Frames) -> Array:
    """(T, N) metres, from the depth image nearest in time; 0 where there is no reading or the point is hidden."""
    found, gap = np.zeros(tracks.visible.shape, np.float32), np.full(len(tracks.time), 0.1)
    for seconds, metres in depths:
        for row in np.flatnonzero(np.abs(tracks.time - seconds) < gap):
            pixels = rescale_pixels(tracks.xy[row], tracks.size, metres.shape[::-1]).round().astype(int)
            x, y = pixels.clip(0, np.subtract(metres.shape[::-1], 1)).T
            found[row], gap[row] = metres[y, x] * tracks.visible[row], abs(tracks.time[row] - seconds)
        if seconds > tracks.time[-1]:
            break
    return found


def with_depth(tracks: Tracks, demo: Demo) -> Tracks:
    """With the demonstration's depth and intrinsics, if it has them. This reads it once more."""
    return replace(tracks, depth=_depth_at(tracks, demo.depths()) if demo.depths else None, intrinsics=demo.intrinsics)


def extract_tracks(
    demo: Demo,
    method: str = "object",
    seed: int = 0,
    progress: Progress = ignore,
    *,
    selection: Selection = EVERYTHING,
    flow: Flow | None = None,
    backbone: bool = True,
) -> Tracks:
    """Every move's tracks. Without `backbone` no weights are loaded, and only plain scenes come out right."""
    if method not in METHODS:
        raise InputError(f"Unknown sampling {method!r}. Choose from {', '.join(METHODS)}.")
    last = min(demo.seconds, selection.end) if demo.seconds else None
    if last and last - selection.start > MAX_SECONDS + 1:
        raise InputError(f"{demo.name} is longer than {MAX_SECONDS} s. Choose a part with --start and --end.")
    extraction = Extraction(demo.name, selection, flow, backbone)
    extraction.clip.steadied = method == "object"
    for frame in demo.frames():
        if (seconds := extraction.add(*frame)) > selection.end:
            break
        progress(0.3 * np.clip(seconds / (last or abs(seconds) + 4), 0, 1))
    extraction.finish()
    return with_depth(extraction.tracks(method, seed, part(progress, 0.3, 1)), demo)
