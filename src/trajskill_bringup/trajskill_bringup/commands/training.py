"""`trajskill dataset` and `trajskill train`."""

from argparse import Namespace
from pathlib import Path

from trajskill_bringup.commands.parsing import Commands, count, seed


def register(commands: Commands) -> None:
    sub = commands.add("dataset", dataset, "make simulated robot episodes in LeRobot v3 format; resumes", "--workers")
    sub.add_argument("data", type=Path, help="the dataset's folder")
    sub.add_argument("--simulator", choices=["kitchen", "metaworld"], default="kitchen")
    sub.add_argument("--episodes", type=count, default=3000)
    sub.add_argument("--seed", type=seed, default=1_000_000, help="of the first scene; far from evaluation's")
    sub = commands.add("train", train, "train the generator and the policy; resumes", "--workers")
    sub.add_argument("data", type=Path, help="a folder made by `trajskill dataset`")
    sub.add_argument("--out", type=Path, required=True, help="the checkpoint's folder")
    sub.add_argument("--stages", nargs="+", default=[], help="only these, without writing the checkpoint")
    sub.add_argument("--scale", type=float, default=1.0, help="multiplies every stage's steps")
    sub.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="such as sparse.batch=16")


def dataset(args: Namespace) -> int:
    from trajskill_bringup.datasets import make_dataset

    make_dataset(args.data, args.episodes, args.seed, args.workers, args.simulator)
    return 0


def train(args: Namespace) -> int:
    from trajskill_bringup import train

    train.train(args.data, args.out, args.stages, args.scale, args.set, args.workers)
    return 0
