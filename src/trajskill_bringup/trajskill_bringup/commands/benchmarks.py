"""`trajskill eval`: the benchmarks of the learned models."""

import hashlib
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from trajskill_bringup.commands.parsing import Commands, count
from trajskill_bringup.commands.terminal import report
from trajskill_bringup.graph import check_robot
from trajskill_bringup.starter import require_ros
from trajskill_core.errors import InputError


def register(commands: Commands) -> None:
    shared = "--seed --demonstrator --executor --moves --new-layout --robot --world"
    shared += " --sampling --checkpoint --ros --workers --ray --json"
    sub = commands.add("eval kitchen", kitchen, "success rates in the simulated kitchen", shared)
    sub.add_argument("--episodes", type=count, default=200, help="consecutive seeds, from --seed")
    controls = ["none", "no-tracks", "other-video", "text-only"]
    sub.add_argument("--control", choices=controls, default="none", help="withhold or swap an input")
    sub.add_argument("--preset", choices=["random", "obstacle", "paper", "push"], default="random", help="the layouts")
    sub.add_argument("--unseen-world", action="store_true", help="a new --world for each seed")
    sub.add_argument("--mishap", choices=["none", "nudge", "drop"], default="none", help="strikes once in each episode")

    shared = "--seed --sampling --checkpoint --workers --ray --json"
    sub = commands.add("eval metaworld", metaworld, "success rates on MetaWorld's 50 tasks; resumes", shared)
    sub.add_argument("--episodes", type=count, default=10, help="per task: consecutive seeds, from --seed")
    sub.add_argument("--control", choices=["none", "text-only"], default="none", help="withhold the demonstration")
    sub.add_argument("--tasks", nargs="+", metavar="TASK", help="only these, such as pick-place")
    sub.add_argument("--failures", type=Path, metavar="DIR", help="keep the videos of failed episodes here")

    sub = commands.add("eval video", video, "the quality of generated videos", "--seed --checkpoint --workers --json")
    sub.add_argument("--episodes", type=count, default=550, help="real clips: consecutive seeds, from --seed")
    sub.add_argument("--simulator", choices=["kitchen", "metaworld"], default="kitchen")
    sub.add_argument("--i3d", type=Path, help="a TorchScript I3D that you trust, for FVD and KVD; it is run")
    sub.add_argument("--dino", default="facebook/dinov2-small", help="the backbone without --i3d: an id or a folder")
    sub.add_argument("--steps", type=count, help="of sampling (default: the checkpoint's)")
    sub.add_argument("--guidance", type=float, help="of the instruction; 1 is none (default: the checkpoint's)")
    sub.add_argument("--data", type=Path, help="keep the real clips in this folder, to use them again")
    sub.add_argument("--film", type=Path, help="write an MP4 of some real, generated and text-only clips side by side")

    sub = commands.add("eval cogvideox", cogvideox, "the large preset's speed and memory, on random weights", "--json")
    sub.add_argument("--toy", action="store_true", help="at a size that any machine can run")


def _gather(episodes: Iterable[dict[str, Any]], total: int) -> list[dict[str, Any]]:
    from tqdm import tqdm

    rows = []
    for row in tqdm(episodes, "episodes", total, mininterval=2):
        rows.append(row)
        if not row["success"]:
            tqdm.write(f"{row.get('task', '')} seed {row['seed']}: {row['reason']}".strip(), sys.stderr)
    return rows


def cogvideox(args: Namespace) -> int:
    from trajskill_core.compute import device
    from trajskill_eval.cogvideox import measure

    if device().type != "cuda" and not args.toy:
        raise InputError("At full size this needs a GPU with 24 GB. Without one, --toy only shows that it runs.")
    return report(args, measure(args.toy))


def kitchen(args: Namespace) -> int:
    from trajskill_core.checkpoint import SHIPPED, identify

    check_robot(args.robot)
    weights = identify(checkpoint := args.checkpoint or SHIPPED)
    if args.ros:
        require_ros()
    from trajskill_eval import summary
    from trajskill_eval.trials import Protocol

    protocol = Protocol.among(vars(args))
    seeds = range(args.seed, args.seed + args.episodes)
    if args.ros:
        from trajskill_bringup import over_ros

        episodes = over_ros.run_episodes(checkpoint, protocol, seeds)
    else:
        from trajskill_eval import kitchen

        episodes = kitchen.run_episodes(checkpoint, protocol, seeds, args.workers)
    found = summary.summarise(_gather(episodes, len(seeds)), by_distance=args.preset == "paper")
    settings = asdict(protocol) | {"ros": args.ros, "checkpoint": weights if args.executor == "learned" else {}}
    return report(args, settings | found, f"{args.executor} executor, in {args.robot}\n{summary.describe(found)}")


def metaworld(args: Namespace) -> int:
    from trajskill_core.checkpoint import SHIPPED_METAWORLD, identify
    from trajskill_eval import metaworld
    from trajskill_sim.metaworld.tasks import TASKS

    tasks = list(dict.fromkeys(task.lower().removesuffix("-v3") for task in args.tasks or TASKS))
    if unknown := [task for task in tasks if task not in TASKS]:
        raise InputError(f"Unknown task {unknown[0]!r}. The tasks are {', '.join(TASKS)}.")
    weights = identify(checkpoint := args.checkpoint or SHIPPED_METAWORLD, [metaworld.ROBOT])
    protocol = metaworld.Protocol(checkpoint, args.control, args.sampling, args.failures)
    seeds = range(args.seed, args.seed + args.episodes)
    run = hashlib.sha256(repr((weights, args.control, args.sampling, tasks, seeds)).encode()).hexdigest()[:12]
    episodes = metaworld.run_episodes(protocol, tasks, seeds, args.workers, Path(f"runs/metaworld-{run}.jsonl"))
    found = metaworld.summarise(protocol, _gather(episodes, len(tasks) * len(seeds)))
    return report(args, {"checkpoint": weights} | found, metaworld.describe(found))


def video(args: Namespace) -> int:
    from trajskill_bringup.datasets import fill, source_of
    from trajskill_core.checkpoint import SHIPPED
    from trajskill_core.clips import Clips
    from trajskill_core.episodes import Dataset
    from trajskill_eval.video import backbones, benchmark
    from trajskill_generator.model import VideoGenerator

    if args.episodes < 4:
        raise InputError("The distances need at least 4 clips, and hundreds to mean much. Raise --episodes.")
    source = source_of(args.simulator, held_out=True)
    generator = VideoGenerator(args.checkpoint or SHIPPED.with_name(args.simulator), [source.rig.robot])
    network: Any = generator.network
    sampling = {name: getattr(args, name) or getattr(network.config, name) for name in ("steps", "guidance")}
    network.config = replace(network.config, **sampling)
    backbone = backbones.i3d(args.i3d) if args.i3d else backbones.dino(args.dino)
    with tempfile.TemporaryDirectory(prefix="trajskill-video-") as scratch:
        data = args.data or Path(scratch, "data")
        origin = {"simulator": args.simulator, "first_seed": args.seed, "held_out": args.episodes}
        fill(data, origin, source, args.episodes, args.workers)
        clips = Clips.of(dataset := Dataset(data), Path(scratch), args.workers)
        found = benchmark.measure(generator, clips, dataset.tasks, backbone, args.workers, args.film)
    settings = {"simulator": args.simulator, "checkpoint": generator.identity} | sampling
    return report(args, settings | found, benchmark.describe(found))
