"""What training takes from episodes: clips on the video's schedule, their flow, and single frames."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import MODEL_SIZE, Camera, rescale_pixels, subsample
from trajskill_core.episodes import Dataset, Episode
from trajskill_core.robot import BUSY, CLOSED, TOOL
from trajskill_core.stacks import Stacks, cached, one_by_one
from trajskill_core.timeline import GRASPED, PLACED, carry_fractions, even_steps

Flow = Callable[[Array, Array], Array]


def _pick_and_place(episode: Episode) -> tuple[int, ...]:
    """The frames at which the last, successful attempt starts, arrives, has grasped, has placed and has released."""
    closed, idle = episode.state[:, CLOSED] > 0, episode.state[:, BUSY] == 0
    placed = np.flatnonzero(closed)[-1]
    arrived = np.flatnonzero(~closed[:placed])[-1]
    grasp = episode.landmarks[:, :3]
    disturbed = np.linalg.norm(grasp[:arrived] - grasp[arrived], axis=1) > 0.015
    start = np.flatnonzero(np.append(True, disturbed))[-1]
    grasped, released = arrived + np.argmax((idle & closed)[arrived:]), placed + 1 + np.argmax(idle[placed + 1 :])
    return start, arrived, int(grasped), placed, int(released)


def _any_motion(episode: Episode) -> tuple[int, ...]:
    """The same for a task whose gripper state says nothing of grasping: the tracks' own motion decides."""
    away = np.linalg.norm((episode.points - episode.points[0]).mean(axis=1), axis=1)
    contact, last = max(int(np.argmax(away > max(0.04 * away.max(), 2))) - 1, 0), len(episode) - 1
    return 0, contact, contact, last, last


def keyframes(episode: Episode) -> Array:
    """The frames that fit the video's schedule."""
    phases = _pick_and_place if episode.state[:, CLOSED].any() else _any_motion
    start, arrived, grasped, placed, released = phases(episode)
    approach = start + even_steps(episode.state[start : arrived + 1, TOOL][:, :3], np.array([0.45, 0.85]))
    carry = grasped + even_steps(episode.points[grasped : placed + 1].mean(axis=1), carry_fractions()[GRASPED:PLACED])
    return np.round([start, *approach, arrived, *carry, placed, released]).astype(int)


def _clip(dataset: Dataset, index: int) -> Stacks:
    episode = dataset.episode(index)
    frames = keyframes(episode)
    return {
        "video": np.array([subsample(image) for image in dataset.colour(index, frames)]),
        "tracks": rescale_pixels(episode.points[frames], dataset.size, MODEL_SIZE).astype(np.float32),
        "tool": episode.state[frames, TOOL][:, :3],
        "landmarks": episode.poses[frames[0], :, :3],
        "intent": episode.intent[0, 0].astype(int),
        "camera": Camera.from_vector(episode.camera[0], dataset.size).resized(MODEL_SIZE).to_vector().astype("f4"),
    }


def coarse_flows(video: Array, flow: Flow, stride: int) -> Array:
    """(T - 1, 2, h, w): a video's dense flow, in cells of `stride` pixels."""
    grey, scale = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in video], 1 / stride
    cells = [cv2.resize(flow(*pair), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for pair in pairwise(grey)]
    return (np.array(cells).transpose(0, 3, 1, 2) * scale).astype(np.float16)


def _flows(videos: Path, make_flow: Callable[[], Flow], stride: int, index: int) -> Stacks:
    return {"flow": coarse_flows(np.load(videos, mmap_mode="r")[index], make_flow(), stride)}


@dataclass(frozen=True)
class Clips:
    """Every episode at `MODEL_SIZE`."""

    folder: Path
    video: Array  # (E, FRAMES, H, W, 3) uint8
    tracks: Array  # (E, FRAMES, N, 2)
    tool: Array  # (E, FRAMES, 3)
    landmarks: Array  # (E, K, 3) in the first frame
    intent: Array  # (E,)
    camera: Array  # (E, 16)

    def __len__(self) -> int:
        return len(self.video)

    @classmethod
    def of(cls, dataset: Dataset, work: Path, workers: int = 1) -> "Clips":
        folder = work / "clips"
        return cls(folder, **cached(folder, len(dataset), one_by_one(partial(_clip, dataset)), workers))

    def flows(self, count: int, make_flow: Callable[[], Flow], stride: int, workers: int = 1) -> Array:
        """(count, FRAMES - 1, 2, h, w): the first clips' dense flow, in cells of `stride` pixels."""
        measure = one_by_one(partial(_flows, self.folder / "video.npy", make_flow, stride))
        return cached(self.folder.with_name(f"flow-{count}"), count, measure, workers)["flow"]


def _stills(dataset: Dataset, count: int, size: tuple[int, int], index: int) -> Stacks:
    episode = dataset.episode(index)
    closed = np.maximum.accumulate(episode.state[::-1, CLOSED])[::-1] > 0
    weight = np.where(closed & (episode.state[:, CLOSED] == 0), 2.5, 1.0)  # precision counts before a grasp
    frames = np.random.default_rng(index).choice(len(episode), count, count > len(episode), weight / weight.sum())
    pictures = {"colour": dataset.colour(index, frames)}
    pictures |= (
        {"depth_mm": dataset.depth_mm(index, frames).clip(max=32767).astype(np.int16)} if dataset.has_depth else {}
    )
    camera = Camera.from_vector(episode.camera[0], dataset.size).resized(size).to_vector().astype(np.float32)
    return {name: np.array([subsample(one, size) for one in images]) for name, images in pictures.items()} | {
        "camera": np.tile(camera, (count, 1)),
        "state": episode.state[frames],
        "intent": episode.intent[frames, 0].astype(int),
        "poses": episode.poses[frames],
        "before": episode.poses[np.maximum(frames - 1, 0), :, :3],
    }


def stills(dataset: Dataset, folder: Path, count: int, size: tuple[int, int], workers: int = 1) -> Stacks:
    """`count` frames of each episode, one row per frame."""
    stacks = cached(folder, len(dataset), one_by_one(partial(_stills, dataset, count, size)), workers)
    return {name: stack.reshape(-1, *stack.shape[2:]) for name, stack in stacks.items()}
