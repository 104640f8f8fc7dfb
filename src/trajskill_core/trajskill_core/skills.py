"""A skill: a demonstration's tracks, with the scene before each move and after the last. One file each, by name."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError
from trajskill_core.files import atomic
from trajskill_core.tracks import VERSIONS, Tracks, open_npz

FORMAT_VERSION = 1
EXECUTORS = ("learned", "geometric")
_SUFFIX = ".skill.npz"


@dataclass(frozen=True)
class Skill:
    tracks: Tracks  # with depth
    colour: Array  # (moves + 1, H, W, 3) uint8 RGB
    depth_mm: Array  # (moves + 1, H, W) uint16
    instruction: str = ""

    def __post_init__(self) -> None:
        stills = (self.tracks.moves + 1, *self.depth_mm.shape[1:])
        if self.tracks.depth is None or (self.depth_mm.shape, self.colour.shape) != (stills, (*stills, 3)):
            raise ValueError("it needs tracks with depth, and one more picture than moves")

    def save(self, path: Path) -> None:
        stills: dict[str, Any] = {"colour": self.colour, "depth_mm": self.depth_mm, "instruction": self.instruction}
        with atomic(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, skill_format_version=FORMAT_VERSION, **stills, **self.tracks.columns())

    @classmethod
    def load(cls, path: Path) -> "Skill":
        with open_npz(path, "skill", "skill save", {"skill_format_version": FORMAT_VERSION} | VERSIONS) as file:
            return cls(Tracks.of(file), file["colour"], file["depth_mm"], str(file["instruction"]))


def check_executor(executor: str, keeping: bool = False) -> None:
    if executor not in EXECUTORS:
        raise InputError(f"Unknown executor {executor!r}. Choose from {', '.join(EXECUTORS)}.")
    if keeping and executor != "geometric":
        raise InputError("Episodes are kept from the geometric executor only. Ask for it too.")


def library() -> Path:
    """TRAJSKILL_SKILLS, or a folder among this user's data."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return Path(os.environ.get("TRAJSKILL_SKILLS") or data / "trajskill/skills").absolute()


def skill_names() -> list[str]:
    return sorted(path.name.removesuffix(_SUFFIX) for path in library().glob(f"[!.]*{_SUFFIX}"))


def skill_file(name: str) -> Path:
    """Where a skill of that name is kept, whether or not there is one."""
    if not re.fullmatch(r"\w[\w .-]{0,59}", name := name.strip()):
        raise InputError(f"{name[:80]!r} cannot name a skill. Use up to 60 letters, digits, spaces, - . and _.")
    return library() / f"{name}{_SUFFIX}"


def find_skill(name: str) -> Path:
    """A saved skill's file, from its name or its path."""
    path = Path(name).absolute() if name.endswith(".npz") else skill_file(name)
    if not path.exists():
        known = ", ".join(skill_names()) or "none yet"
        raise InputError(f"There is no skill {name!r}. Save one with `trajskill skill save`; saved: {known}.")
    return path
