"""One measurement, and how a process is measured."""

import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from trajskill_bringup.starter import peak_memory_mb
from trajskill_core.errors import TaskError

_line = "{:<20}{:<12}{:<13}{:>8}{:>9}{:>9}  {}".format
_FAILED = "Failed: "  # begins the headline of a run whose task failed
HEADING = _line("feature", "interface", "input", "cold s", "warm s", "peak MB", "").rstrip()


@dataclass(frozen=True)
class Row:
    feature: str
    interface: str  # python, command, ros or baseline
    size: str
    cold_s: float | None  # the first call, with its imports and loading; for a command, its first run
    warm_s: float | None
    peak_mb: int | None = None
    note: str = ""

    def __str__(self) -> str:
        times = (self.cold_s, self.warm_s)
        cold, warm = ("" if seconds is None else f"{seconds:.{4 if seconds < 0.1 else 2}f}" for seconds in times)
        return _line(self.feature, self.interface, self.size, cold, warm, self.peak_mb or "", self.note).rstrip()


def note_of(output: str) -> str:
    return "its task failed" * (_FAILED in output)


def warm(rows: Iterable[Row], feature: str, interface: str, size: str = "small") -> float | None:
    return next(
        (row.warm_s for row in rows if (row.feature, row.interface, row.size) == (feature, interface, size)), None
    )


def run_measured(command: Sequence[str], folder: Path) -> tuple[float, int, str]:
    """A command's seconds, the peak MB of its processes together, and what it printed. A failed task is timed too."""
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        with psutil.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=printed, stderr=errors) as process:
            try:
                while True:
                    with suppress(psutil.TimeoutExpired):
                        code = process.wait(0.05)
                        break
                    peak = max(peak, peak_memory_mb(one.pid for one in (process, *process.children(recursive=True))))
            except BaseException:
                process.terminate()
                raise
        seconds = time.perf_counter() - started
        for stream in (printed, errors):
            stream.seek(0)
        output = printed.read()
        if code and _FAILED not in output:
            raise TaskError([f"exit code {code}", *errors][-1].strip())
        return seconds, peak, output
