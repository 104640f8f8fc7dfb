"""Tracking beside a recording, on a thread of its own, so that little is left to do when it stops."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import CancelledError, InputError
from trajskill_core.tracks import Tracks
from trajskill_perception.extraction import Extraction
from trajskill_perception.images import picture
from trajskill_perception.overlay import draw

_BACKLOG = 4  # waiting frames at which slow work yields
_PREVIEW_SHARE = 0.3  # of the time, at most


def warm_up() -> None:
    """Load the backbone, which would otherwise put the first recording's tracker seconds behind."""
    from trajskill_perception.backbone import Backbone

    with suppress(InputError):  # offline; the recording itself needs no backbone, and its tracker will say so
        Backbone((4, 4))(np.zeros((8, 8, 3), np.uint8))


class LiveTracker:
    """`show` is given the overlay while `watched` says that someone looks at it."""

    def __init__(self, name: str, watched: Callable[[], bool], show: Callable[[Array], None]) -> None:
        self._extraction, self._watched, self._show = Extraction(name), watched, show
        self._frames: queue.SimpleQueue[tuple[float, Any] | None] = queue.SimpleQueue()
        self._ending, self._abandoned = threading.Event(), threading.Event()
        self._preview: Tracks | None = None
        self._next_preview = 0.0
        pool = ThreadPoolExecutor(1)
        self._outcome = pool.submit(self._run)
        pool.shutdown(wait=False)

    def add(self, seconds: float, message: Any) -> None:
        if not self._outcome.done():
            self._frames.put((seconds, message))

    def finish(self) -> Tracks:
        """Raises the extractor's refusal."""
        self._ending.set()
        self._frames.put(None)
        return self._outcome.result()

    def abandon(self) -> None:
        for event in (self._abandoned, self._ending):
            event.set()
        self._frames.put(None)

    def _unless(self, interrupted: Callable[[], bool]) -> Callable[[float], None]:
        def progress(_fraction: float) -> None:
            if interrupted():
                raise CancelledError("Tracking was interrupted.")

        return progress

    def _run(self) -> Tracks:
        from trajskill_perception.backbone import share_cores  # torch takes a second to import

        share_cores()  # with the camera's driver and the bag's compression
        extraction, abandoned = self._extraction, self._unless(self._abandoned.is_set)
        while frame := self._frames.get():
            abandoned(0)
            extraction.add(frame[0], image := picture(frame[1]))
            if not self._frames.empty():
                continue
            with suppress(CancelledError):
                extraction.search.keep_up(self._unless(lambda: self._frames.qsize() > _BACKLOG))
                if self._watched():
                    self._show(draw(image, self._preview, len(self._preview.time) - 1 if self._preview else 0))
                    self._refresh_preview()
        abandoned(0)
        extraction.finish()
        return extraction.tracks(progress=abandoned)

    def _refresh_preview(self) -> None:
        if (started := time.monotonic()) > self._next_preview:
            with suppress(InputError):  # nothing has moved yet
                self._preview = self._extraction.tracks(progress=self._unless(self._ending.is_set))
            self._next_preview = started + max(0.5, (time.monotonic() - started) / _PREVIEW_SHARE)
