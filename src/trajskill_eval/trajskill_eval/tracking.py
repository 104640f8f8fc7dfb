"""`trajskill eval tracks`: the extractor against the exact truth of hard simulated demonstrations."""

import time
from typing import Any

import numpy as np

from trajskill_core.errors import InputError
from trajskill_core.tracks import Tracks
from trajskill_perception.demos import Demo
from trajskill_perception.extraction import extract_tracks
from trajskill_sim.demonstrators import FPS
from trajskill_sim.hard_demos import HardDemo, TrueMove, film

Row = dict[str, Any]
_TIMELY = 0.3  # seconds


def compare(tracks: Tracks, truth: TrueMove) -> Row:
    """One move's tracks against one true move. Errors are fractions of the image diagonal."""
    x, y = tracks.xy[0].round().astype(int).clip(0, np.subtract(tracks.size, 1)).T
    shift = truth.shift[np.round(tracks.time * FPS).astype(int)]
    errors = np.linalg.norm(tracks.xy - tracks.xy[0] - shift[:, None], axis=-1) / np.hypot(*tracks.size)
    carried = (tracks.time >= truth.grasp) & (tracks.time <= truth.release)
    return {
        "on_object": float(truth.mask[y, x].mean()),
        "error": float(np.median(errors)),
        "carried_error": float(np.median(errors[carried])),
        "end_error": float(np.median(errors[-1])),
        "grasp_error": float(tracks.grasp[0] - truth.grasp),
        "release_error": float(tracks.release[0] - truth.release),
    }


def score(tracks: Tracks, demo: HardDemo) -> Row:
    """It is right when there are as many moves as in truth, and most of each one's tracks start on its object."""
    moves = [compare(tracks.only(number), truth) for number, truth in enumerate(demo.moves[: tracks.moves])]
    return {"right": tracks.moves == len(demo.moves) and all(move["on_object"] > 0.5 for move in moves), "moves": moves}


def run_episode(seed: int, sampling: str) -> Row:
    demo = film(seed)
    row, started = {"seed": seed, "person": demo.person}, time.perf_counter()
    try:
        tracks = extract_tracks(Demo(f"seed {seed}", lambda: demo.frames), sampling, seed)
    except InputError as refusal:
        return row | {"right": False, "moves": [], "refusal": str(refusal)}
    return row | {"seconds": round(time.perf_counter() - started, 3)} | score(tracks, demo)


def summarise(rows: list[Row]) -> dict[str, Any]:
    """Rates are over all episodes; the rest is over the moves reported, right or wrong."""
    moves = [move for row in rows for move in row["moves"]]
    found: dict[str, Any] = {"episodes": len(rows), "right_object": np.mean([row["right"] for row in rows])}
    found["refused"] = np.mean(["refusal" in row for row in rows])
    if moves:
        column = {name: np.abs([move[name] for move in moves]) for name in moves[0]}
        found["on_object"] = column.pop("on_object").mean()
        found |= {f"median_{name}": np.median(values) for name, values in column.items()}
        found |= {f"{event}_timely": (column[f"{event}_error"] <= _TIMELY).mean() for event in ("grasp", "release")}
    rounded = {name: value if name == "episodes" else round(float(value), 4) for name, value in found.items()}
    return rounded | {"rows": rows}
