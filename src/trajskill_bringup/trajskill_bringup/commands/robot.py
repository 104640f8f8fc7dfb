"""The commands that talk to a running stack and its arm, set a cell up, and test its safety."""

import sys
import termios
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from trajskill_bringup.commands import cell, drills
from trajskill_bringup.commands.parsing import Commands, count
from trajskill_bringup.commands.terminal import announce, conclude
from trajskill_bringup.starter import require_ros

if TYPE_CHECKING:
    from trajskill_bringup.client import Client, Confirm


def register(commands: Commands) -> None:
    summary = "send a demonstration to a running kitchen.launch.py"
    sending = commands.add("imitate", imitate, summary, "demo --instruction --executor --sampling --seed --out")
    summary = "have a running kitchen.launch.py replay a skill, wherever its things now are"
    replaying = commands.add("skill run", imitate, summary, "--instruction --executor --seed --out")
    summary = "repeat a skill geometrically in placements that the robot makes, keeping training episodes"
    collecting = commands.add("skill collect", imitate, summary, "--instruction --seed --out")
    for sub in (replaying, collecting):
        sub.add_argument("name", help="as given to `trajskill skill save`")
        sub.set_defaults(demo=None, sampling="object")
    collecting.add_argument("keep", type=Path, metavar="dataset", help="the folder to begin or to add to")
    collecting.add_argument("--repeats", type=count, default=50, help="(default: %(default)s)")
    collecting.set_defaults(executor="geometric")
    for sub in (sending, replaying):
        sub.add_argument("--keep", type=Path, metavar="DATASET", help="add each geometric carry that works to this")
        sub.set_defaults(repeats=1)
    for sub in (sending, replaying, collecting):
        sub.add_argument("--dry-run", action="store_true", help="show the plan, and move nothing")
        sub.add_argument("--wait", type=float, default=5.0, help="seconds for the nodes to appear (default: 5)")
    homing = commands.add("home", home, "take the arm slowly to its home pose")
    homing.add_argument("--release", action="store_true", help="open the gripper first")
    enabling = commands.add("enable", enable, "let the goal that is waiting move a real arm")
    recovering = commands.add("recover", recover, "clear a latched fault, and restart the driver's controllers")
    for sub in (sending, replaying, collecting, homing, enabling, recovering):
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
    from trajskill_core.skills import check_executor, find_skill

    check_executor(args.executor, keeping=bool(args.keep))
    task = args.demo or str(find_skill(args.name))
    with _client(args) as client:
        from trajskill_eval.report import run_folder

        print("Waiting for the nodes...", file=sys.stderr, flush=True)
        client.wait_until_ready(args.wait)
        folder, node = run_folder(args.out), client.node
        if (
            judged := args.demo
            and not args.dry_run
            and ("simulator", node.get_namespace()) in node.get_node_names_and_namespaces()
        ):
            from trajskill_bringup.simulated import Operator

            client = judge = Operator(node, announce=announce)
        goal = {name: getattr(args, name) for name in ("seed", "sampling", "dry_run", "executor", "repeats")}
        goal |= {"dataset": args.keep, "confirm": _confirmation(f"Look at the plan in {folder}.")}
        send = partial(client.execute if args.demo else client.replay, task, args.instruction or "", folder, **goal)
        if judged:
            return conclude(judge.judged(partial(send, timeout=1800), folder)[0], folder)
        print(send(timeout=1800 * args.repeats).describe(folder))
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
