"""A run's overlay and its tracks' depth. Each reads the whole recording, so later stages do not wait for them."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from trajskill_core.arrays import Array
from trajskill_core.errors import CancelledError, FaultError, UnavailableError
from trajskill_core.tracks import Tracks
from trajskill_perception.demos import Demo, Frames
from trajskill_perception.extraction import with_depth
from trajskill_perception.overlay import save_tracks


class LateOverlay:
    """Its block ends with both written, unless a cancel or a fault ends it: that news must not wait."""

    def __init__(self, demo: Demo, tracks: Tracks, folder: Path) -> None:
        depths = demo.depths and partial(self._until_abandoned, demo.depths)
        self._demo = replace(demo, frames=partial(self._until_abandoned, demo.frames), depths=depths)
        self._tracks, self._folder, self._pool, self._abandoned = tracks, folder, ThreadPoolExecutor(1), False
        self._outcome: Future[None] | None = None

    def _until_abandoned(self, frames: Callable[[], Frames]) -> Iterator[tuple[float, Array]]:
        for frame in frames():
            if self._abandoned:
                raise CancelledError("The overlay was abandoned.")
            yield frame

    def _write(self) -> None:
        tracks = with_depth(self._tracks, self._demo) if self._tracks.depth is None else self._tracks
        save_tracks(self._demo, tracks, self._folder)

    def start(self) -> Future[None]:
        self._outcome = self._outcome or self._pool.submit(self._write)
        return self._outcome

    def __enter__(self) -> "LateOverlay":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._abandoned = isinstance(error, CancelledError | FaultError | UnavailableError)
        outcome = self.start()
        self._pool.shutdown()
        if not error:
            outcome.result()
