"""A dataset that grows by one recording at a time, and loses at most that one if its writer is killed."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from trajskill_core.camera import Frame
from trajskill_core.episode_writer import claim, finish_dataset, write_episode
from trajskill_core.episodes import Episode, Rig
from trajskill_core.errors import InputError
from trajskill_core.files import write_json

_JOURNAL = "meta/sources.json"


def added_sources(root: Path) -> dict[str, int]:
    """Each recording's number of episodes."""
    return json.loads((root / _JOURNAL).read_text()) if (root / _JOURNAL).exists() else {}


class GrowingDataset:
    def __init__(self, root: Path, rig: Rig) -> None:
        self._root, self._rig, self.sources = root, rig, added_sources(root)

    def __len__(self) -> int:
        return sum(self.sources.values())

    def add(self, source: str, episodes: Iterable[tuple[Episode, Sequence[Frame]]], task: str) -> int:
        """Gives how many it held."""
        count = 0
        for count, (episode, frames) in enumerate(episodes, 1):
            write_episode(self._root, len(self) + count - 1, episode, frames, self._rig.fps, task)
        if count:
            self.sources[source] = count
            write_json(self._root / _JOURNAL, self.sources)
        return count


@contextmanager
def growing(root: Path, origin: dict[str, Any], rig: Rig) -> Iterator[GrowingDataset]:
    """However the block ends, what was added is indexed for training."""
    claim(root, origin | {"robot": rig.robot, "size": list(rig.size)})
    try:
        lock = FileLock(root / "meta/.lock").acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another process is adding to {root}. Wait for it, or choose another folder.") from error
    with lock:
        dataset = GrowingDataset(root, rig)
        try:
            yield dataset
        finally:
            if len(dataset):
                finish_dataset(root, len(dataset), rig)
