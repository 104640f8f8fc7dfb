"""An episode as a video, with its labels drawn on."""

from pathlib import Path

import cv2
import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.camera import Camera, Frame, rescale_pixels
from trajskill_core.episodes import Dataset
from trajskill_core.errors import InputError
from trajskill_core.files import write_video
from trajskill_core.robot import CLOSED, WIDTH
from trajskill_policy.preflight import draw_plans

_WIDTH = 576


def show_episode(dataset: Dataset, index: int, video: Path) -> None:
    if index >= len(dataset):
        raise InputError(f"{dataset.root} has the episodes 0 to {len(dataset) - 1}. Choose one of them.")
    if fault := dataset.fault(index):
        raise InputError(f"Episode {index} {fault}.")
    episode, size = dataset.episode(index), (_WIDTH, _WIDTH * dataset.size[1] // dataset.size[0])
    camera, rows = Camera.from_vector(episode.camera[0], dataset.size).resized(size), np.arange(len(episode))

    def drawn(row: int, colour: Array) -> Array:
        plans = [(episode.path[row].reshape(-1, 3), episode.poses[row, 0])] * dataset.origin.get("calibrated", True)
        canvas = draw_plans(Frame(cv2.resize(colour, size), np.zeros(0), camera), plans)
        for point in rescale_pixels(episode.points[row], dataset.size, size).round().astype(int).tolist():
            cv2.circle(canvas, point, 2, (255, 190, 0), -1, cv2.LINE_AA)
        state = f"{'closed' if episode.state[row, CLOSED] else 'open'}, {1000 * episode.state[row, WIDTH]:.0f} mm"
        cv2.putText(
            canvas, f"{row / dataset.fps:.1f} s, {state}", (8, size[1] - 8), 0, 0.5, (255, 40, 160), 1, cv2.LINE_AA
        )
        return canvas

    write_video(video, map(drawn, rows.tolist(), dataset.colour(index, rows)), dataset.fps)
    print(f"Episode {index} of {len(dataset)}, {dataset.tasks[index]!r}: {video}")
