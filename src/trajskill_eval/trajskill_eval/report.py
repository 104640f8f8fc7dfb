"""A run folder's `result.json` and `report.html`."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from trajskill_core.files import atomic, write_json

VIDEOS = {"overlay.mp4": "Demonstration and tracks", "generated.mp4": "Generated video", "execution.mp4": "Execution"}


def run_folder(chosen: Path | None) -> Path:
    """`chosen`, or a new folder under `runs/`."""
    if chosen is None:
        Path("runs").mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir="runs")).absolute()
    return chosen.absolute()


def forget_attempt(folder: Path) -> None:
    """Remove an earlier run's outcome, which must not be shown beside new tracks."""
    for name in ("generated.mp4", "plan.png", "execution.mp4", "result.json", "report.html"):
        (folder / name).unlink(missing_ok=True)


@dataclass
class Stopwatch:
    on_start: Callable[[str], object] = lambda stage: None
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def time(self, stage: str) -> Iterator[None]:
        self.on_start(stage)
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] = round(time.perf_counter() - started, 3)


@dataclass(frozen=True)
class Result:
    success: bool | None  # None where nothing judged the outcome
    reason: str
    instruction: str
    seed: int
    seconds: dict[str, float]
    checkpoint: dict[str, str]
    dry_run: bool = False
    executor: str = "learned"
    steps: list[dict[str, Any]] = field(default_factory=list)  # of a skill, as the robot itself saw them
    episodes_kept: int = 0
    staged: bool = False
    path_rms_m: float | None = None
    fitted_path: list[list[float]] = field(default_factory=list)
    carried_path: list[list[float]] = field(default_factory=list)

    @property
    def headline(self) -> str:
        if self.dry_run and self.success is None:
            return "Dry run: nothing moved"
        return {True: "Success", False: f"Failed: {self.reason}", None: "Finished, outcome not judged"}[self.success]

    @property
    def details(self) -> list[str]:
        lines = ["Geometric executor: our addition to the paper's method, with no generated video."]
        lines *= self.executor == "geometric"
        for number, step in enumerate(self.steps, 1):
            outcome = "failed" if not step["success"] else "seen to work" if step["attempts"] else "already done"
            helped = ["Its grasp was cramped, so one was chosen from depth."] * bool(step.get("depth_grasps"))
            lines.append(
                " ".join([f"Step {number}: {outcome}; attempts: {step['attempts']}.", *helped, *step["failures"]])
            )
        return lines + [f"{self.episodes_kept} training episodes kept."] * bool(self.episodes_kept)

    def describe(self, folder: Path) -> str:
        times = "  ".join(f"{stage} {seconds:.2f} s" for stage, seconds in self.seconds.items())
        lines = [self.headline, *self.details, times]
        if self.path_rms_m is not None:
            lines.append(f"Staged scene; the object stayed {100 * self.path_rms_m:.1f} cm RMS from the fitted path.")
        return "\n".join([*lines, f"Report: {folder / 'report.html'}"])

    @classmethod
    def load(cls, folder: Path) -> "Result":
        return cls(**json.loads((folder / "result.json").read_bytes()))

    def save(self, folder: Path) -> None:
        write_json(folder / "result.json", asdict(self))
        videos = {name: title for name, title in VIDEOS.items() if (folder / name).exists()}
        template = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
        with atomic(folder / "report.html") as partial:
            page = template.render(result=self, videos=videos, plan=(folder / "plan.png").exists())
            partial.write_text(page, "utf-8")
