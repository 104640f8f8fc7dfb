"""The figures that the project holds itself to on 2 cores, from one run's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from trajskill_bringup.bench.rows import Row, warm


@dataclass(frozen=True)
class Target:
    name: str
    value: float
    bound: float
    unit: str  # "s" or "%", which must stay at or below the bound; or "×", which must reach it

    @property
    def met(self) -> bool:
        return self.value >= self.bound if self.unit == "×" else self.value <= self.bound

    def __str__(self) -> str:
        wanted = f"{'at least' if self.unit == '×' else 'at most'} {self.bound:g} {self.unit}"
        value = f"{self.value:.{3 if self.unit == 's' else 1}f} {self.unit}"
        return f"{self.name:<56}{value:>10}  {wanted:<16}{'met' if self.met else 'MISSED'}"


def judge(rows: Sequence[Row], frames: int) -> list[Target]:
    """Those that `rows` settle. The small clip has `frames` frames."""
    seconds = partial(warm, rows)

    def ratio(above: float | None, below: float | None, scale: float = 1) -> float | None:
        return scale * above / below if above and below else None

    def overhead(feature: str) -> float | None:
        found = ratio(seconds(feature, "ros"), seconds(feature, "beside ros"), 100)
        return found and found - 100

    wanted = [
        ("Recording stopped to plan ready", seconds("stop to plan", "ros"), 2, "s"),
        ("Goal enabled to first arm command", seconds("enable to command", "ros"), 0.3, "s"),
        ("Picture received to command sent, 99th percentile", seconds("picture to command", "ros"), 0.05, "s"),
        (
            "Tracks, against RAFT-large",
            ratio(seconds("extract", "baseline", "one frame"), seconds("extract", "python"), frames),
            70,
            "×",
        ),
        ("Video, with decoding", seconds("generate", "python"), 0.5, "s"),
        (
            "Video, against stock diffusers",
            ratio(seconds("generate", "baseline"), seconds("generate", "python")),
            2,
            "×",
        ),
        (
            "Policy step, against Diffusion Policy",
            ratio(seconds("policy step", "baseline"), seconds("policy step", "python")),
            100,
            "×",
        ),
        ("extract_tracks over ROS, beyond the call in process", overhead("extract"), 10, "%"),
        ("generate_video over ROS, beyond the call in process", overhead("generate"), 10, "%"),
        ("trajskill --help", seconds("help", "command"), 0.3, "s"),
        ("trajskill demo --ros, as a second make demo runs it", seconds("demo --ros", "command"), 60, "s"),
    ]
    return [Target(name, value, bound, unit) for name, value, bound, unit in wanted if value is not None]
