"""`trajskill dataset` and `trajskill train`."""

from argparse import Namespace
from pathlib import Path

from trajskill_bringup.commands.parsing import Commands, count, seed
from trajskill_core.errors import InputError


def size(text: str) -> tuple[int, int]:
    width, height = (count(side.strip()) for side in text.lower().replace("×", "x").split("x"))
    if not 32 <= min(width, height) <= max(width, height) <= 1920:
        raise ValueError(text)
    return width, height


def register(commands: Commands) -> None:
    summary = "simulate, convert, import or show robot episodes in LeRobot v3 format; resumes"
    sub = commands.add("dataset", dataset, summary, "--world --cell --instruction --workers --ray")
    sub.add_argument("data", type=Path, help="the dataset's folder")
    source = sub.add_mutually_exclusive_group()
    source.add_argument("--bags", type=Path, nargs="+", metavar="BAG", help="convert these recordings of the robot")
    source.add_argument("--import", dest="theirs", type=Path, metavar="DIR", help="a LeRobot dataset, with --keys")
    source.add_argument("--show", type=seed, metavar="N", help="write episode N, with its labels, as episode-N.mp4")
    source.add_argument("--as-bags", action="store_true", help="simulate into the folder as a lab's bags, unlabelled")
    sub.add_argument("--keys", type=Path, help="a YAML file that says which of their features holds what")
    sub.add_argument("--size", type=size, default="192x128", help="of converted pictures (default: %(default)s)")
    sub.add_argument("--simulator", choices=["kitchen", "metaworld"], default="kitchen")
    sub.add_argument("--anywhere", action="store_true", help="end the kitchen's moves anywhere, not at a centre")
    sub.add_argument("--episodes", type=count, default=3000, help="to simulate")
    sub.add_argument("--seed", type=seed, default=1_000_000, help="of the first scene; far from evaluation's")
    sub = commands.add("train", train, "train the generator and the policy; resumes", "--workers")
    sub.add_argument("data", type=Path, help="a folder made by `trajskill dataset`")
    sub.add_argument("--out", type=Path, required=True, help="the checkpoint's folder")
    sub.add_argument("--init", type=Path, help="tune these weights: shipped, a folder, or hf:OWNER/NAME")
    sub.add_argument("--preset", choices=["compact", "cogvideox"], default="compact", help="of the generator")
    sub.add_argument("--stages", nargs="+", default=[], help="only these, without writing the checkpoint")
    sub.add_argument("--scale", type=float, default=1.0, help="multiplies every stage's steps")
    sub.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="such as sparse.batch=16")


def dataset(args: Namespace) -> int:
    options = ({"anywhere": True} if args.anywhere else {}) | ({} if args.world is None else {"world": args.world})
    if bool(args.theirs) != bool(args.keys):
        raise InputError("--import and --keys go together. Give both.")
    refused = 0
    if args.bags:
        from trajskill_bringup.datasets.converting import convert_bags
        from trajskill_core.cell import Cell

        refused = convert_bags(args.data, args.bags, Cell.load(args.cell), args.size, args.instruction or "")
    elif args.theirs:
        from trajskill_bringup.datasets.importing import import_dataset

        refused = import_dataset(args.data, args.theirs, args.keys, args.size)
    elif args.show is not None:
        from trajskill_bringup.datasets.showing import show_episode
        from trajskill_core.episodes import Dataset

        show_episode(Dataset(args.data), args.show, Path(f"episode-{args.show}.mp4"))
    elif args.as_bags:
        if args.simulator != "kitchen":
            raise InputError("--as-bags applies to the kitchen only. Leave it out.")
        from trajskill_bringup.datasets.bagging import record_bags

        record_bags(args.data, args.episodes, args.seed, args.workers, **options)
    else:
        from trajskill_bringup.datasets import make_dataset

        make_dataset(args.data, args.episodes, args.seed, args.workers, args.simulator, **options)
    return InputError.exit_code if refused else 0


def train(args: Namespace) -> int:
    from trajskill_bringup import train

    train.train(args.data, args.out, args.stages, args.scale, args.set, args.workers, args.init, args.preset)
    return 0
