"""Files of `setting: value` lines."""

from pathlib import Path
from typing import Any

import yaml

from trajskill_core.errors import InputError


def read_settings(path: Path, kind: str) -> dict[str, Any]:
    """Its `calibration`, if it names one, is made absolute."""
    text = b""
    try:
        text = path.read_bytes()
        settings = dict(yaml.load(text, yaml.BaseLoader) or {})  # as typed: YAML's own types make 020 16, and yes 1
    except (OSError, yaml.YAMLError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split()) + ". It has a no-break space: type a plain one." * (
            "\xa0".encode() in text
        )
        raise InputError(f"Cannot read the {kind} {path} as lines of `setting: value`: {cause}") from error
    if not settings:
        raise InputError(f"The {kind} {path} has no settings. Write them again.")
    if len(yaml.compose(text).value) > len(settings):
        raise InputError(f"{path} gives a setting twice. Keep one.")
    settings = {name: None if value in ("", "~", "null") else value for name, value in settings.items()}
    if settings.get("calibration"):
        settings["calibration"] = path.absolute().parent / Path(str(settings["calibration"])).expanduser()
    return settings
