"""Episodes cut down to the video's schedule, and the on-disk caches that training reads."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import trange

from trajskill_core.arrays import Array
from trajskill_core.episodes import Dataset, Episode
from trajskill_core.robot import BUSY, CLOSED, TOOL
from trajskill_core.timeline import GRASPED, PLACED, carry_fractions, even_steps


def cached(folder: Path, count: int, make: Callable[[int], dict[str, Array]]) -> dict[str, Array]:
    """Memory-mapped stacks of `make(0)` to `make(count - 1)`, computed once."""
    if not folder.exists():
        partial = folder.with_name(f".partial-{folder.name}")
        partial.mkdir(parents=True, exist_ok=True)
        stacks: dict[str, np.memmap] = {}
        for index in trange(count, desc=folder.name, mininterval=2):
            for name, value in make(index).items():
                if name not in stacks:
                    shape = (count, *value.shape)
                    stacks[name] = np.lib.format.open_memmap(partial / f"{name}.npy", "w+", value.dtype, shape)
                stacks[name][index] = value
        for stack in stacks.values():
            stack.flush()
        partial.rename(folder)
    return {path.stem: np.load(path, mmap_mode="r") for path in folder.glob("*.npy")}


def keyframes(episode: Episode) -> Array:
    """The frames of the last, successful attempt that fit the video's schedule."""
    closed, idle = episode.state[:, CLOSED] > 0, episode.state[:, BUSY] == 0
    placed = np.flatnonzero(closed)[-1]
    arrived = np.flatnonzero(~closed[:placed])[-1]
    grasped = arrived + np.argmax((idle & closed)[arrived:])
    released = placed + 1 + np.argmax(idle[placed + 1 :])
    disturbed = np.linalg.norm(episode.grasp[:arrived, :3] - episode.grasp[arrived, :3], axis=1) > 0.015
    start = np.flatnonzero(np.append(True, disturbed))[-1]
    approach = start + even_steps(episode.state[start : arrived + 1, TOOL][:, :3], np.array([0.45, 0.85]))
    carry = grasped + even_steps(episode.points[grasped : placed + 1].mean(axis=1), carry_fractions()[GRASPED:PLACED])
    return np.round([start, *approach, arrived, *carry, placed, released]).astype(int)


@dataclass(frozen=True)
class Clips:
    video: Array  # (E, FRAMES, H, W, 3) uint8
    tracks: Array  # (E, FRAMES, N, 2)
    tool: Array  # (E, FRAMES, 3)
    camera: Array  # (E, 16)

    def __len__(self) -> int:
        return len(self.video)

    @classmethod
    def of(cls, dataset: Dataset, work: Path) -> "Clips":
        def cut(index: int) -> dict[str, Array]:
            episode = dataset.episode(index)
            frames = keyframes(episode)
            labels = {"tracks": episode.points[frames], "tool": episode.state[frames, TOOL][:, :3]}
            return labels | {"video": dataset.colour(index, frames), "camera": episode.camera[0]}

        return cls(**cached(work / "clips", len(dataset), cut))
