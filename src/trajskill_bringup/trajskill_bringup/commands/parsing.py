"""The argument parser, and the options that several commands share."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any


def seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**63:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^63 - 1")
    return int(text)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


_OPTIONS: dict[str, dict[str, Any]] = {
    "demo": {"type": Path, "help": "a video, a folder of images or a bag"},
    "--topic": {"default": "", "help": "the image topic, if a bag has several"},
    "--sampling": {"choices": ["object", "paper"], "default": "object", "help": "how keypoints are chosen"},
    "--instruction": {"help": "the task in words"},
    "--demonstrator": {"choices": ["hand", "sphere"], "default": "hand", "help": "who shows the task"},
    "--checkpoint": {"type": Path, "help": "a folder of trained weights, or hf:OWNER/NAME (default: the shipped ones)"},
    "--executor": {
        "choices": ["learned", "geometric"],
        "default": "learned",
        "help": "geometric is our addition to the paper's method, and needs no training",
    },
    "--robot": {"default": "mujoco", "help": "the simulator: mujoco or gazebo"},
    "--moves": {"type": int, "choices": [1, 2, 3], "default": 1, "help": "in the demonstration"},
    "--new-layout": {"action": "store_true", "help": "move and turn everything after the demonstration"},
    "--world": {"type": seed, "help": "the seed of one world with other objects and another, noisy camera"},
    "--cell": {"type": Path, "help": "the cell file"},
    "--seed": {"type": seed, "default": 0, "help": "of the scene and of sampling"},
    "--ros": {"action": "store_true", "help": "run through the ROS 2 node graph"},
    "--workers": {"type": count, "default": min(8, os.cpu_count() or 1), "help": "processes (default: %(default)s)"},
    "--ray": {"metavar": "ADDRESS", "help": "spread the episodes over a Ray cluster that shares these folders"},
    "--out": {"type": Path, "help": "the run folder (default: a new one under runs/)"},
    "--json": {"type": Path, "help": "write the figures and every episode's row here"},
}
_GROUPS = {"eval": "measure a benchmark", "skill": "save a demonstration under a name, and replay it in new layouts"}


class Commands:
    def __init__(self) -> None:
        self._parser = argparse.ArgumentParser("trajskill", description="Show a Franka a task once, and it does it.")
        self._groups = {"": self._parser.add_subparsers(required=True, metavar="COMMAND")}

    def add(
        self, name: str, run: Callable[[argparse.Namespace], int], summary: str, shared: str = ""
    ) -> argparse.ArgumentParser:
        """The parser of `name`, such as "demo" or "eval kitchen", with the `shared` options already on it."""
        group, _, last = name.rpartition(" ")
        if group not in self._groups:
            parent = self._groups[""].add_parser(group, help=_GROUPS[group], description=_GROUPS[group])
            self._groups[group] = parent.add_subparsers(required=True, metavar="KIND")
        parser = self._groups[group].add_parser(last, help=summary, description=summary)
        parser.set_defaults(run=run)
        self.share(parser, shared)
        return parser

    @staticmethod
    def share(parser: argparse.ArgumentParser, options: str) -> None:
        for option in options.split():
            parser.add_argument(option, **_OPTIONS[option])

    def parse(self, argv: list[str] | None) -> argparse.Namespace:
        return self._parser.parse_args(argv)
