"""The `trajskill` command. It imports little, so that `--help` and argument errors are immediate."""

import argparse
import os
import signal
import sys
from pathlib import Path
from typing import Any

from trajskill_core.errors import InputError, TrajSkillError


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**63:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^63 - 1")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


_OPTIONS: dict[str, dict[str, Any]] = {
    "demo": {"type": Path, "help": "a video, a folder of images or a bag"},
    "--topic": {"default": "", "help": "the image topic, if a bag has several"},
    "--sampling": {"choices": ["object", "paper"], "default": "object", "help": "how keypoints are chosen"},
    "--instruction": {"help": "the task in words"},
    "--demonstrator": {"choices": ["hand", "sphere"], "default": "hand", "help": "who shows the task"},
    "--checkpoint": {"type": Path, "help": "a folder of trained weights (default: the shipped ones)"},
    "--seed": {"type": _seed, "default": 0, "help": "of the scene and of sampling"},
    "--ros": {"action": "store_true", "help": "run through the ROS 2 node graph"},
    "--workers": {"type": _count, "default": min(8, os.cpu_count() or 1), "help": "processes (default: %(default)s)"},
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("trajskill", description="Show a Franka a task once, and it does it.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, options: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        for option in options.split():
            sub.add_argument(option, **_OPTIONS[option])
        return sub

    run_folder: dict[str, Any] = {"type": Path, "help": "the run folder (default: a new one under runs/)"}
    sub = command(
        "demo",
        "a simulated hand shows a task and the simulated Franka repeats it",
        "--seed --demonstrator --instruction --sampling --checkpoint --ros",
    )
    sub.add_argument("--robot", default="mujoco", help="the simulator")
    sub.add_argument("--out", **run_folder)

    sub = command("extract", "find the moved object's tracks in a demonstration", "demo --topic --sampling --seed")
    sub.add_argument("--out", type=Path, required=True, help="the folder for tracks.npz and overlay.mp4")

    sub = command(
        "run",
        "the simulated Franka repeats a clip filmed anywhere, in a staged scene",
        "demo --topic --instruction --sampling --seed --checkpoint",
    )
    sub.add_argument("--out", **run_folder)

    sub = command(
        "imitate", "send a demonstration to a running kitchen.launch.py", "demo --instruction --sampling --seed"
    )
    sub.add_argument("--out", **run_folder)

    sub = command("record", "record a demonstration through a running recorder node", "")
    sub.add_argument("bag", type=Path, help="a folder that does not exist yet")
    sub.add_argument("--duration", type=float, default=0.0, help="seconds (default: until Ctrl-C)")
    sub.add_argument("--demonstrator", choices=["hand", "sphere"], help="have the simulator show its task")

    sub = command("eval", "measure success rates", "--seed --demonstrator --sampling --checkpoint --ros --workers")
    sub.add_argument("benchmark", choices=["kitchen"])
    sub.add_argument("--episodes", type=_count, default=200, help="consecutive seeds, from --seed")
    sub.add_argument(
        "--control",
        choices=["none", "no-tracks", "other-video", "text-only"],
        default="none",
        help="withhold or swap an input",
    )
    sub.add_argument("--preset", choices=["random", "obstacle", "paper"], default="random", help="the layouts")
    sub.add_argument("--json", type=Path, help="write the rates and every episode's row here")

    sub = command("dataset", "make simulated robot episodes in LeRobot v3 format; resumes", "--workers")
    sub.add_argument("data", type=Path, help="the dataset's folder")
    sub.add_argument("--episodes", type=_count, default=3000)
    sub.add_argument("--seed", type=_seed, default=1_000_000, help="of the first scene; far from evaluation's")

    sub = command("train", "train the generator and the policy; resumes", "")
    sub.add_argument("data", type=Path, help="a folder made by `trajskill dataset`")
    sub.add_argument("--out", type=Path, required=True, help="the checkpoint's folder")
    sub.add_argument("--stages", nargs="+", default=[], help="only these, without writing the checkpoint")
    sub.add_argument("--scale", type=float, default=1.0, help="multiplies every stage's steps")
    return parser


def main(argv: list[str] | None = None) -> int:
    """Exit codes: 0 done, 1 the task failed, 2 the input or set-up is wrong, 130 interrupted."""
    arguments = _parser().parse_args(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from trajskill_bringup import commands

        return int(getattr(commands, arguments.command)(arguments))
    except (TrajSkillError, OSError) as error:
        print(f"trajskill: {error}", file=sys.stderr)
        return getattr(error, "exit_code", InputError.exit_code)
    except KeyboardInterrupt:
        print("\ntrajskill: interrupted", file=sys.stderr)
        return 130
