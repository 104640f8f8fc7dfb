"""Independent jobs spread over processes, or over a Ray cluster."""

import logging
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import cv2

from trajskill_core.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")


def _keep_to_one_core() -> None:
    """Runs before a job's module is imported. Our networks' steps are faster on a core than queueing for the GPU."""
    os.environ.update(OMP_NUM_THREADS="1", TRAJSKILL_DEVICE="cpu")
    cv2.setNumThreads(1)


def join_cluster(address: str) -> None:
    """From now on, `spread` uses every core of a running Ray cluster."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray

        ray.init(address, logging_level=logging.ERROR)
    except ImportError as error:
        raise InputError("Ray is not installed. In a clone, run: pip install '.[ray]'") from error
    except (ConnectionError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at {address}. Start one with `ray start --head`.") from error


def _run(folder: Path, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    _keep_to_one_core()
    os.chdir(folder)
    return list(map(work, jobs))


def spread(work: Callable[[Job], Result], jobs: Sequence[Job], workers: int, together: int = 1) -> Iterator[Result]:
    """`map`, with runs of `together` jobs going to one process. One worker means this process."""
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        remote, shared = ray.remote(_run), ray.put(work)
        for run in [
            remote.remote(Path.cwd(), shared, jobs[at : at + together]) for at in range(0, len(jobs), together)
        ]:
            yield from ray.get(run)
        return
    if min(workers, len(jobs)) <= 1:
        yield from map(work, jobs)
        return
    pool = ProcessPoolExecutor(min(workers, len(jobs)), multiprocessing.get_context("spawn"), _keep_to_one_core)
    try:
        yield from pool.map(work, jobs, chunksize=together)
    finally:
        pool.shutdown(cancel_futures=True)
