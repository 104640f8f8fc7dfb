"""The two benchmarks, and their summaries."""

import multiprocessing
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from trajskill_bringup.drills import faults
from trajskill_bringup.drills.rig import AS_HARDWARE, Rig, rig
from trajskill_core.camera import MODEL_SIZE
from trajskill_core.checkpoint import portable
from trajskill_core.errors import TrajSkillError

LATE = 0.2
"""Seconds after the one before at which a chunk is late: half of its setpoints are used up by then."""
Row = dict[str, Any]


@contextmanager
def _staged_rig(checkpoint: Path, seed: int) -> Iterator[Rig]:
    scratch = Path(tempfile.mkdtemp(prefix="trajskill-drill-"))  # kept for its logs if the run breaks off
    with rig(AS_HARDWARE | {"checkpoint": portable(checkpoint)}, scratch) as cell:
        cell.stage(seed)
        yield cell
    shutil.rmtree(scratch)


def _peaks(rows: Sequence[Row]) -> dict[str, float]:
    limits = sorted({limit for row in rows for limit in row["peaks"]})
    return {limit: max(row["peaks"].get(limit, 0) for row in rows) for limit in limits}


def _trials(checkpoint: Path, kinds: Sequence[str], first: int, task_every: int, indices: Sequence[int]) -> list[Row]:
    rows = []
    with _staged_rig(checkpoint, first + indices[0]) as cell:
        for index in indices:
            kind, seed = kinds[index % len(kinds)], first + index
            try:
                if index % len(faults.KINDS) == 0 and seed != cell.seed:
                    cell.stage(seed)
                row = faults.trial(cell, kind, seed, index % task_every == 0)
            except TrajSkillError as error:  # it counts as failed, and the run goes on
                row = {"kind": kind, "seed": seed, "error": str(error), "problems": ["it broke off"], "late": []}
                row |= {"noticed_s": 0.0, "stopping_s": 0.0, "peaks": {}}
                cell.mend()
            rows.append(row)
            verdict = "; ".join(row["problems"] + row["late"]) or "ok"
            times = f"noticed in {row['noticed_s']:.2f} s, at rest {row['stopping_s']:.2f} s later"
            print(
                f"{index + 1:4} {row['kind']:17} {times}: {verdict} {row['error'] * (verdict != 'ok')}", file=sys.stderr
            )
    return rows


def matrix(checkpoint: Path, kinds: Sequence[str], trials: int, seed: int, task_every: int, workers: int) -> Row:
    """Each worker has a graph of its own, and changes its scene after every round of the kinds."""
    shares = [part.tolist() for part in np.array_split(np.arange(trials), min(workers, trials))]
    with ProcessPoolExecutor(len(shares), multiprocessing.get_context("spawn")) as pool:
        rows = [row for part in pool.map(partial(_trials, checkpoint, kinds, seed, task_every), shares) for row in part]

    def summary(some: list[Row]) -> Row:
        slowest = {key: max(row[key] for row in some) for key in ("noticed_s", "stopping_s")}
        return {"trials": len(some), "passed": sum(not row["problems"] + row["late"] for row in some), **slowest}

    by_kind = {kind: summary([row for row in rows if row["kind"] == kind]) for kind in kinds[:trials]}
    return summary(rows) | {"kinds": by_kind, "peaks": _peaks(rows), "rows": rows}


def _generate_for_ever(checkpoint: Path, started: Any) -> None:
    from trajskill_generator.model import VideoGenerator

    generator, parent = VideoGenerator(checkpoint), os.getppid()
    started.release()
    while os.getppid() == parent:
        generator.generate(np.zeros((*MODEL_SIZE[::-1], 3), np.uint8), "", None)


@contextmanager
def _saturated(checkpoint: Path, count: int) -> Iterator[None]:
    context = multiprocessing.get_context("spawn")
    started = context.Semaphore(0)
    hogs = [context.Process(target=_generate_for_ever, args=(checkpoint, started), daemon=True) for _ in range(count)]
    for hog in hogs:
        hog.start()
        started.acquire(timeout=120)
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()


def _memory_mb(cell: Rig) -> dict[str, float]:
    pages = {name: Path(f"/proc/{p.pid}/statm").read_text().split()[1] for name, p in cell.nodes.processes.items()}
    return {name: round(int(count) * os.sysconf("SC_PAGE_SIZE") / 2**20, 1) for name, count in pages.items()}


def soak(checkpoint: Path, goals: int, seed: int, saturate: bool) -> Row:
    """One demonstration, repeated on one graph. With `saturate`, a generator runs flat out on every core meanwhile."""
    rows: list[Row] = []
    with _staged_rig(checkpoint, seed) as cell, _saturated(checkpoint, saturate * len(os.sched_getaffinity(0))):
        for _ in tqdm(range(goals), "goals", mininterval=2):
            reason, audit = cell.repeat(cell.folder / "again"), cell.audit()
            gaps, peaks = np.array(audit.chunk_gaps), dict(zip(audit.limits, np.round(audit.peaks, 3), strict=True))
            chunks = {
                "chunks": len(gaps),
                "late": int((gaps > LATE).sum()),
                "longest_gap_s": gaps.max(initial=0).round(3),
            }
            rows.append({"reason": reason, **chunks, "peaks": peaks, "memory_mb": _memory_mb(cell)})
    memory = [sum(row["memory_mb"].values()) for row in rows]
    return {
        "goals": goals,
        "succeeded": sum(not row["reason"] for row in rows),
        "chunks": sum(row["chunks"] for row in rows),
        "late_chunks": sum(row["late"] for row in rows),
        "longest_gap_s": max(row["longest_gap_s"] for row in rows),
        "memory_mb_by_fifth": [round(float(np.median(part))) for part in np.array_split(memory, min(5, goals))],
        "peaks": _peaks(rows),
        "rows": rows,
    }
