"""`trajskill doctor` and `trajskill calibrate`: setting a cell up."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trajskill_bringup.commands.parsing import Commands, count
from trajskill_bringup.starter import require_ros
from trajskill_core.errors import InputError

if TYPE_CHECKING:
    from trajskill_core.cell import Cell


def register(commands: Commands) -> None:
    checking = commands.add(
        "doctor", doctor, "check weights, camera, TF, controller, gripper and clocks", "--checkpoint"
    )
    checking.add_argument("--picture", type=Path, metavar="PNG", help="draw the gripper on the camera's image")
    sub = commands.add("calibrate", calibrate, "find where the fixed camera is, or import a calibration", "--seed")
    sub.add_argument("--out", type=Path, default=Path("calibration.json"), help="a new file (default: %(default)s)")
    source = sub.add_mutually_exclusive_group()
    source.add_argument("--board", type=Path, metavar="PNG", help="only write the board, to print at 100%%")
    source.add_argument("--simulate", action="store_true", help="calibrate the simulated camera, and show the error")
    source.add_argument(
        "--import",
        dest="files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="ROS, OpenCV, easy_handeye or MoveIt results",
    )
    sub.add_argument("--square", type=float, default=0.035, help="metres, as printed (default: %(default)s)")
    sub.add_argument("--poses", type=count, default=15, help="of the hand (default: %(default)s)")
    for parser in (checking, sub):
        parser.add_argument("--cell", type=Path, help="the cell file (default: franka_ros2's and RealSense's names)")


@contextmanager
def _node(args: Namespace) -> Iterator[tuple[Any, "Cell"]]:
    from trajskill_core.cell import Cell

    cell = Cell.load(args.cell)
    require_ros()
    from trajskill_bringup import graph
    from trajskill_bringup.client import spinning_node

    os.environ.update(graph.with_peers({}, cell))
    with spinning_node(cell.namespace) as node:
        yield node, cell


def doctor(args: Namespace) -> int:
    failed = 0
    with _node(args) as (node, cell):
        from trajskill_bringup.doctor import Doctor
        from trajskill_core.checkpoint import SHIPPED

        for finding in Doctor(node, cell, args.checkpoint or SHIPPED, args.picture).examine():
            print(f"{finding.verdict:5} {finding.subject:13} {finding.text}", flush=True)
            failed += finding.verdict == "FAIL"
    return InputError.exit_code if failed else 0


def calibrate(args: Namespace) -> int:
    from trajskill_bringup.calibrating import handeye, importing
    from trajskill_core.board import Board
    from trajskill_core.calibration import Calibration
    from trajskill_core.files import write_png

    if not 0.005 < args.square < 0.2:
        raise InputError(f"--square is in metres, and {args.square} is no board's. Measure a printed square.")
    if args.poses < handeye.LEAST_VIEWS:
        raise InputError(f"--poses is at least {handeye.LEAST_VIEWS}.")
    board, out = Board(args.square), args.board or args.out
    picture = out.with_name(f"{out.stem}-check.png")
    for path in (out, picture):
        if path.exists():
            raise InputError(f"{path} exists, and is not overwritten. Choose another name.")
    if args.board:
        handeye.write_board(board, out)
        print(f"Print {out} at 100%, glue it to something flat, and check that a square is {1000 * board.square:g} mm.")
        return 0
    if args.files:
        (calibration := importing.read(args.files)).save(out)
        print(f"{importing.describe(calibration)}\nWritten to {out}; check it with `trajskill doctor --picture`.")
        return 0
    if args.simulate:
        from trajskill_bringup.calibrating.simulated import take_views

        views, lens, truth = take_views(board, args.seed, args.poses)
    else:
        with _node(args) as (node, cell):
            from trajskill_bringup.calibrating.live import collect_views

            (views, lens), truth = collect_views(node, cell, board, args.poses), None
    solved = handeye.solve(views, lens)
    Calibration(solved.camera, lens=lens).save(out)
    write_png(picture, handeye.draw_hand(views[-1].image, views[-1].joints, solved.camera, lens))
    print(f"{len(views)} poses fit to {solved.residual_px:.2f} px. {importing.describe(Calibration(solved.camera))}")
    if truth is not None:
        print("From the simulator's truth: {:.2f} mm and {:.3f}°.".format(*handeye.difference(truth, solved.camera)))
    print(f"Written to {out}. In {picture}, the drawn gripper should lie on the real one.")
    return 0
