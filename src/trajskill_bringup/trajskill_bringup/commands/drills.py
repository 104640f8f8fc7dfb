"""`trajskill eval faults` and `trajskill eval soak`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from trajskill_bringup.commands.parsing import Commands, count
from trajskill_bringup.commands.terminal import report
from trajskill_bringup.starter import require_ros
from trajskill_core.errors import InputError


def register(commands: Commands) -> None:
    sub = commands.add("eval faults", faults, "strike the node graph with every fault", "--seed --checkpoint --json")
    sub.add_argument("--trials", type=count, default=220, help="taken from the kinds in turn")
    sub.add_argument("--kinds", nargs="+", help="only these")
    sub.add_argument(
        "--task-every", type=count, default=9, help="after one trial in so many, run the whole task as well as home"
    )
    sub.add_argument(
        "--graphs", type=count, default=1, help="run side by side; each needs a core to keep its deadlines"
    )
    sub = commands.add("eval soak", soak, "many goals on one node graph", "--seed --checkpoint --json")
    sub.add_argument("--goals", type=count, default=100)
    sub.add_argument("--saturate", action="store_true", help="meanwhile run a generator flat out on every core")


def _checkpoint(args: Namespace) -> Path:
    from trajskill_core.checkpoint import SHIPPED, identify

    identify(checkpoint := args.checkpoint or SHIPPED)
    require_ros()
    return checkpoint


def _finish(args: Namespace, found: dict[str, Any]) -> None:
    report(
        args,
        found,
        "Largest share of each limit: " + ", ".join(f"{n} {peak:.2f}" for n, peak in found["peaks"].items()),
    )


def faults(args: Namespace) -> int:
    checkpoint = _checkpoint(args)
    from trajskill_bringup.drills.faults import KINDS
    from trajskill_bringup.drills.runs import matrix

    if unknown := set(args.kinds or ()) - set(KINDS):
        raise InputError(f"There is no fault {unknown.pop()!r}. Choose from {', '.join(KINDS)}.")
    found = matrix(checkpoint, args.kinds or list(KINDS), args.trials, args.seed, args.task_every, args.graphs)
    print(f"{'fault':17} passed  slowest notice  slowest stop")
    for kind, row in (found["kinds"] | {"all": found}).items():
        print(f"{kind:17} {row['passed']:3}/{row['trials']:<3} {row['noticed_s']:10.3f} s {row['stopping_s']:11.3f} s")
    _finish(args, found)
    return int(found["passed"] < found["trials"])


def soak(args: Namespace) -> int:
    checkpoint = _checkpoint(args)
    from trajskill_bringup.drills import runs

    found = runs.soak(checkpoint, args.goals, args.seed, args.saturate)
    print(f"{found['succeeded']} of {found['goals']} goals succeeded.")
    print(
        f"{found['late_chunks']} of {found['chunks']} chunks were late; the longest gap was {found['longest_gap_s']} s."
    )
    print(f"The nodes' memory in each fifth of the run, in MB: {found['memory_mb_by_fifth']}")
    _finish(args, found)
    return int(found["succeeded"] < found["goals"] or found["late_chunks"] > 0)
