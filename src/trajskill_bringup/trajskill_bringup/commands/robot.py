"""The commands that talk to a running stack and its arm, set a cell up, and test its safety."""

import sys
import termios
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from trajskill_bringup.commands import cell, drills
from trajskill_bringup.commands.parsing import Commands
from trajskill_bringup.commands.terminal import announce, conclude
from trajskill_bringup.starter import require_ros

if TYPE_CHECKING:
    from trajskill_bringup.client import Client, Confirm


def register(commands: Commands) -> None:
    summary = "send a demonstration to a running kitchen.launch.py"
    sending = commands.add("imitate", imitate, summary, "demo --instruction --sampling --seed --out")
    sending.add_argument("--dry-run", action="store_true", help="show the plan, and move nothing")
    sending.add_argument("--wait", type=float, default=5.0, help="seconds for the nodes to appear (default: 5)")
    homing = commands.add("home", home, "take the arm slowly to its home pose")
    homing.add_argument("--release", action="store_true", help="open the gripper first")
    enabling = commands.add("enable", enable, "let the goal that is waiting move a real arm")
    recovering = commands.add("recover", recover, "clear a latched fault, and restart the driver's controllers")
    for sub in (sending, homing, enabling, recovering):
        sub.add_argument("--cell", type=Path, help="the cell file, for its namespace and peers")
        sub.add_argument("--namespace", help="of the stack, in place of the cell file's")
    cell.register(commands)
    drills.register(commands)


@contextmanager
def _client(args: Namespace) -> Iterator["Client"]:
    require_ros()
    from trajskill_bringup.client import connect

    with connect(args.cell, args.namespace, announce) as client:
        yield client


def _confirmation(what: str) -> "Confirm | None":
    """Without a terminal, the goal waits for `trajskill enable`."""

    def ask() -> bool:
        print(f"{what}\nStand clear, and hold the stop button: software limits do not replace it.")
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question is no answer
        print("Type yes to move the arm: ", end="", flush=True)
        return sys.stdin.readline().strip().lower() == "yes"

    return ask if sys.stdin.isatty() else None


def imitate(args: Namespace) -> int:
    with _client(args) as client:
        from trajskill_eval.report import run_folder

        print("Waiting for the nodes...", file=sys.stderr, flush=True)
        client.wait_until_ready(args.wait)
        folder, instruction = run_folder(args.out), args.instruction or ""
        if (
            "simulator",
            client.node.get_namespace(),
        ) in client.node.get_node_names_and_namespaces() and not args.dry_run:
            from trajskill_bringup.simulated import Operator

            judge = Operator(client.node, announce=announce)
            return conclude(judge.imitate(args.demo, instruction, args.seed, folder, args.sampling)[0], folder)
        confirm = _confirmation(f"Look at plan.png and generated.mp4 in {folder}.")
        goal = {"seed": args.seed, "sampling": args.sampling, "dry_run": args.dry_run}
        print(client.execute(args.demo, instruction, folder, confirm, **goal).describe(folder))
    return 0


def home(args: Namespace) -> int:
    with _client(args) as client:
        client.home(args.release, _confirmation(f"The arm will {'open its gripper and ' * args.release}go home."))
    print("The arm is at home.")
    return 0


def enable(args: Namespace) -> int:
    with _client(args) as client:
        client.enable()
    print("Enabled, for this goal only. Software limits do not replace the stop button.")
    return 0


def recover(args: Namespace) -> int:
    with _client(args) as client:
        client.recover()
    print("Recovered. The arm holds its place; `trajskill home` moves it.")
    return 0
