"""`trajskill bench`."""

import os
import tempfile
from argparse import Namespace
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from trajskill_bringup.commands.parsing import Commands, seed
from trajskill_bringup.commands.terminal import report
from trajskill_bringup.starter import require_ros
from trajskill_core.errors import InputError

_FEATURES = "help extract generate policy-step plan execute run demo skill calibrate dataset train"
_INTERFACES = "python baseline ros command"


def register(commands: Commands) -> None:
    sub = commands.add("bench", bench, "time every feature through each interface, beside the baselines", "--json")
    sub.add_argument("--clip", type=Path, help="a demonstration of up to 12 s (default: a hard simulated one)")
    sub.add_argument("--seed", type=seed, default=70_000, help="of the scenes (default: %(default)s)")
    for option, known in (("--features", _FEATURES), ("--interfaces", _INTERFACES)):
        names = known.split()
        sub.add_argument(option, nargs="+", choices=names, default=names, metavar="NAME", help=f"only some of: {known}")


def _has_ros() -> bool:
    try:
        require_ros()
    except InputError as error:
        print(f"The ROS actions are left out. {error}")
        return False
    return True


def bench(args: Namespace) -> int:
    """It exits 0 whatever the times, which depend on the machine."""
    modules = ["calls", *["actions"] * ("ros" in args.interfaces and _has_ros()), "commands"]
    from trajskill_bringup.bench import inputs, rows, targets

    def wanted(feature: str, interface: str) -> bool:
        return interface in args.interfaces and any(
            feature.startswith(name.replace("-", " ")) for name in args.features
        )

    measured, cores = [], len(os.sched_getaffinity(0))
    print(f"On {cores} cores, which should be otherwise idle.\n{rows.HEADING}", flush=True)
    with tempfile.TemporaryDirectory(prefix="trajskill-bench-") as scratch:
        frames = inputs.write_clips(Path(scratch), args.seed, args.clip) if {"extract", "run"} & {*args.features} else 0
        for module in modules:
            for row in import_module(f"trajskill_bringup.bench.{module}").measure(Path(scratch), args.seed, wanted):
                measured.append(row)
                print(row, flush=True)
    judged = targets.judge(measured, frames)
    found = {"cores": cores, "frames": frames, "rows": list(map(asdict, measured))}
    found["targets"] = [asdict(target) | {"met": target.met} for target in judged]
    return report(args, found, "\n".join(map(str, ["", *judged])) or " ")
