"""Independent jobs spread over processes."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import cv2

Job = TypeVar("Job")
Result = TypeVar("Result")


def _keep_to_one_core() -> None:
    """Runs before a job's module is imported. Our networks' steps are faster on a core than queueing for the GPU."""
    os.environ.update(OMP_NUM_THREADS="1", TRAJSKILL_DEVICE="cpu")
    cv2.setNumThreads(1)


def spread(work: Callable[[Job], Result], jobs: Sequence[Job], workers: int, together: int = 1) -> Iterator[Result]:
    """`map`, with runs of `together` jobs going to one process. One worker means this process."""
    if min(workers, len(jobs)) <= 1:
        yield from map(work, jobs)
        return
    pool = ProcessPoolExecutor(min(workers, len(jobs)), multiprocessing.get_context("spawn"), _keep_to_one_core)
    try:
        yield from pool.map(work, jobs, chunksize=together)
    finally:
        pool.shutdown(cancel_futures=True)
