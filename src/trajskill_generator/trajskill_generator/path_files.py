"""A drawn path's points in a file: a table with a point on each line, or JSON."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from trajskill_core.arrays import Array
from trajskill_core.errors import InputError

_LARGEST = 2**20
_COMMENT = re.compile(r"^\s*#+(\s+|$)")  # not a spreadsheet's #N/A
_FORMS = "Give a UTF-8 table of x and y in pixels, a point on each line, or JSON such as [[120, 300], [400, 250]]."


def _axes(names: list[str]) -> list[int]:
    """Where x and y are among names such as "X" or "y (px)"; empty unless each is there once."""
    found = [
        [at for at, name in enumerate(names) if re.fullmatch(rf"(?i)\s*{axis}[\s_]*(\(?(px|pixels)\)?)?\s*", name)]
        for axis in "xy"
    ]
    return [places[0] for places in found] if [len(places) for places in found] == [1, 1] else []


def _number(value: Any, where: str) -> float:
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text := str(value).strip()):
        raise ValueError(f"{where} has {text[:40]!r}, which is not a number")
    return float(text.replace(",", "."))


def _from_json(content: Any) -> list[list[float]]:
    points = []
    for number, point in enumerate(content["points"] if isinstance(content, dict) else content, 1):
        pair = [[*point.values()][at] for at in _axes([*point])] if isinstance(point, dict) else point
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError(f"point {number} is not an x and a y")
        points.append([_number(value, f"point {number}") for value in pair])
    return points


def _rows(text: str) -> list[tuple[int, list[str]]]:
    """The cells of each line that has any, with its number. Columns that are empty throughout are dropped."""
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"')]
    data = [line for _, line in lines if not _COMMENT.match(line)]
    delimiter = next((mark for mark in ";\t|," if data and mark in data[-1]), " ")
    rows = []
    for number, line in lines:
        cells = next(csv.reader([_COMMENT.sub("", line).strip(" ")], delimiter=delimiter, skipinitialspace=True), [])
        if _axes(cells) or not _COMMENT.match(line):  # NumPy writes its header as a comment
            rows.append((number, cells))
    used = sorted({at for _, cells in rows for at, cell in enumerate(cells) if cell.strip()})
    return [(number, [cells[at] for at in used if at < len(cells)]) for number, cells in rows]


def _from_table(text: str) -> list[list[float]]:
    """Under a header, other columns are ignored, and so are titles above it. Without one there must be two."""
    rows = _rows(text)
    header = next((at for at, (_, cells) in enumerate(rows) if _axes(cells)), None)
    names, points = ["x", "y"] if header is None else rows[header][1], []
    axes = _axes(names)
    for number, cells in rows if header is None else rows[header + 1 :]:
        if not max(axes) < len(cells) <= len(names):
            raise ValueError(f"line {number} has {len(cells)} values, not {len(names)}")
        points.append([_number(cells[at], f"line {number}") for at in axes])
    return points


def read_points(path: Path) -> Array:
    """Pixels (N, 2)."""
    try:
        if path.stat().st_size > _LARGEST:
            raise ValueError("it is over 1 MB")
        text = path.read_text("utf-8-sig")
        points = _from_json(json.loads(text)) if text.lstrip()[:1] in ("[", "{") else _from_table(text)
        if len(points) < 2:
            raise ValueError("it has fewer than two points")
    except (OSError, ValueError, KeyError, TypeError, RecursionError, csv.Error) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"Cannot read {path} as a path: {cause}. {_FORMS}") from error
    return np.array(points)
