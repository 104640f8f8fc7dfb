"""Rates with their 95% intervals, from a benchmark's rows."""

from typing import Any

import numpy as np
from scipy.stats import binomtest

_RATES = ("success", "pick", "same_side", "agrees", "false_success")


def interval(hits: int, count: int) -> list[float]:
    """Wilson's."""
    return [round(float(bound), 4) for bound in binomtest(hits, count).proportion_ci(method="wilson")]


def _rates(rows: list[dict[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in _RATES:
        if values := [row[name] for row in rows if name in row]:
            found[name], found[f"{name}_count"] = sum(values) / len(values), [sum(values), len(values)]
            found[f"{name}_interval"] = interval(sum(values), len(values))
    return found


def summarise(rows: list[dict[str, Any]], by_distance: bool = False) -> dict[str, Any]:
    stages = dict.fromkeys(stage for row in rows for stage in row["seconds"])
    medians = {s: float(np.median([row["seconds"][s] for row in rows if s in row["seconds"]])) for s in stages}
    summary = {"episodes": len(rows), **_rates(rows), "median_seconds": medians}
    if by_distance:
        distances = sorted({row["distance"] for row in rows})
        summary["by_distance"] = {str(d): _rates([row for row in rows if row["distance"] == d]) for d in distances}
    return summary | {"rows": rows}


def describe(summary: dict[str, Any]) -> str:
    lines = []
    for name in (name for name in _RATES if name in summary):
        (hits, count), (low, high) = summary[f"{name}_count"], summary[f"{name}_interval"]
        lines.append(f"{name:<14} {hits}/{count} = {summary[name]:.1%}  (95% interval {low:.1%} to {high:.1%})")
    for distance, rates in summary.get("by_distance", {}).items():
        lines.append(f"at {distance} m: success {rates['success']:.1%}, pick {rates['pick']:.1%}")
    times = ", ".join(f"{stage} {seconds:.3g}" for stage, seconds in summary["median_seconds"].items())
    return "\n".join([*lines, f"median seconds: {times}"])
