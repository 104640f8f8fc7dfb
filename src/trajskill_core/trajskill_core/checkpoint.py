"""Checkpoints: a folder with NAME.safetensors and NAME.json for the generator and for the policy."""

import hashlib
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from trajskill_core import franka
from trajskill_core.errors import InputError
from trajskill_core.files import atomic, write_json
from trajskill_core.robot import ACTION_CONVENTION

if TYPE_CHECKING:
    from torch import nn

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "weights/kitchen"
SHIPPED_METAWORLD = SHIPPED.with_name("metaworld")
HUB = "hf:"
FRANKAS = tuple(franka.MODELS)
_EXPECTED = {"format_version": FORMAT_VERSION, "action_convention": ACTION_CONVENTION}
_FIX = "Use a folder written by `trajskill train`, or leave the checkpoint out to use the shipped weights."

Model = TypeVar("Model", bound="nn.Module")


def save(folder: Path, name: str, model: "nn.Module", description: dict[str, Any]) -> None:
    """Write 16-bit weights and their card. `description` holds the robot, the config and how they were trained."""
    import safetensors.torch

    weights = safetensors.torch.save({key: value.half().contiguous() for key, value in model.state_dict().items()})
    with atomic(folder / f"{name}.safetensors") as partial:
        partial.write_bytes(weights)
    write_json(folder / f"{name}.json", _EXPECTED | {"sha256": hashlib.sha256(weights).hexdigest()} | description)


def _fetched(place: Path) -> Path:
    """A folder as it is; "shipped" as that folder; hf:OWNER/NAME, with any @REVISION, from the Hugging Face Hub."""
    if str(place) == "shipped" and not place.exists():
        return SHIPPED
    if not str(place).startswith(HUB):
        return place
    from huggingface_hub import snapshot_download

    name, _, revision = str(place).removeprefix(HUB).lstrip("/").partition("@")
    files = [f"{part}.{kind}" for part in ("generator", "policy") for kind in ("json", "safetensors")]
    try:
        return Path(snapshot_download(name, revision=revision or None, allow_patterns=files))
    except Exception as error:  # of the hub or its HTTP client
        raise InputError(
            f"Cannot fetch {name} from huggingface.co ({type(error).__name__}). Check its name."
        ) from error


def portable(place: Path) -> str:
    """For a process with another working folder."""
    return str(place.absolute() if place.exists() else place)


@dataclass(frozen=True)
class Checkpoint:
    """One network's files, checked against each other and against this program without importing torch."""

    path: Path
    card: dict[str, Any]
    weights: bytes

    @classmethod
    def open(cls, folder: Path, name: str, robots: Collection[str] = FRANKAS) -> "Checkpoint":
        path = _fetched(folder) / f"{name}.safetensors"
        try:
            weights, card = path.read_bytes(), dict(json.loads(path.with_suffix(".json").read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot read the {name} weights in {folder}: {error}. {_FIX}") from error
        for key, expected in _EXPECTED.items():
            if card.get(key) != expected:
                raise InputError(f"{path} has {key} {card.get(key)!r}, but {expected!r} is needed. {_FIX}")
        if card.get("robot") not in robots:
            raise InputError(f"{path} has robot {card.get('robot')!r}, but {' or '.join(robots)} is needed. {_FIX}")
        if card.get("sha256") != hashlib.sha256(weights).hexdigest():
            raise InputError(f"{path} is damaged, or is not the file that {name}.json describes. {_FIX}")
        return cls(path, card, weights)

    @property
    def identity(self) -> str:
        return str(self.card["sha256"][:12])

    def fill(self, model: "nn.Module", optional: str = "") -> None:
        """The part named `optional` may be absent from the model, or from these weights."""
        import safetensors.torch

        try:
            missing, spare = model.load_state_dict(safetensors.torch.load(self.weights), strict=False)
        except RuntimeError as error:
            raise self._misfit(error) from error
        if unmatched := [name for name in missing + spare if name.split(".")[0] != optional]:
            raise self._misfit(f"only one of them has {unmatched[0]}")

    def _misfit(self, cause: Exception | str) -> InputError:
        return InputError(f"{self.path} does not fit its config ({str(cause)[:200]!r}). {_FIX}")

    @property
    def lineage(self) -> dict[str, Any]:
        """How these weights were made, and those that they were tuned from."""
        earlier = self.card.get("init", {}).get(self.path.stem)
        return {key: self.card.get(key) for key in ("sha256", "command")} | ({"init": earlier} if earlier else {})

    def load(self, build: Callable[[dict[str, Any]], Model]) -> Model:
        """The network that `build` makes from the stored config, with these weights, ready to run."""
        from trajskill_core.compute import device

        try:
            model = build(self.card["config"])
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise self._misfit(error) from error
        self.fill(model)
        return model.to(device()).eval().requires_grad_(False)


def identify(folder: Path, robots: Collection[str] = FRANKAS) -> dict[str, str]:
    """Check a whole checkpoint, and name its weights."""
    return {name: Checkpoint.open(folder, name, robots).identity for name in ("generator", "policy")}
