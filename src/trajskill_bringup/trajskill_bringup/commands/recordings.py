"""`trajskill record` and `trajskill extract`, from a camera to tracks, and the benchmark of the latter."""

import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trajskill_bringup.commands.parsing import Commands, count
from trajskill_bringup.commands.terminal import bar, report
from trajskill_bringup.starter import require_ros

if TYPE_CHECKING:
    from trajskill_core.tracks import Tracks


def _numbers(form: str) -> Callable[[str], tuple[int, ...]]:
    def parse(text: str) -> tuple[int, ...]:
        try:
            values = tuple(round(float(part)) for part in text.strip(" ()[]").split(","))
        except (ValueError, OverflowError):
            values = ()
        if len(values) != len(form.split(",")):
            raise ArgumentTypeError(f"{text!r} is not {form} in pixels")
        return values

    return parse


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a number of seconds, 0 or more")
    return float(text)


def rate(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def add_extraction_options(parser: ArgumentParser) -> None:
    option, box = parser.add_argument, "X,Y,WIDTH,HEIGHT"
    option("--object", type=_numbers("X,Y"), action="append", metavar="X,Y", help="a pixel on each moved object")
    option("--roi", type=_numbers(box), default=(), metavar=box, help="use only this part of the picture")
    option("--start", type=seconds, default=0.0, help="use the demonstration from this second")
    option("--end", type=seconds, default=math.inf, help="and up to this one")
    option("--fps", type=rate, default=30.0, help="the rate of a folder of images (default: 30)")
    option("--flow", choices=["dis", "raft"], default="dis", help="the optical flow (default: dis)")
    option("--raft-weights", type=Path, help="a state dict (default: torchvision's, downloaded)")


def extraction_options(args: Namespace) -> dict[str, Any]:
    from trajskill_perception.extraction import Selection
    from trajskill_perception.flow import open_flow

    selection = Selection(args.object or (), args.roi, args.start, args.end)
    return {"selection": selection, "flow": open_flow(args.flow, args.raft_weights)}


def register(commands: Commands) -> None:
    sub = commands.add("record", record, "record a demonstration to a bag, tracking it meanwhile", "--instruction")
    sub.add_argument("bag", type=Path, help="a folder that does not exist yet")
    source = sub.add_mutually_exclusive_group()
    source.add_argument("--topic", default="", help="a camera driver's Image or CompressedImage topic")
    source.add_argument("--source", help="with no driver: a webcam's number or device, or a video file")
    source.add_argument("--demonstrator", choices=["hand", "sphere"], help="have the simulator show its task")
    sub.add_argument("--duration", type=seconds, default=0.0, help="seconds (default: until Enter or Ctrl-C)")
    sub.add_argument("--countdown", type=seconds, help="seconds before it starts (default: 3 at a terminal)")
    sub.add_argument("--attach", action="store_true", help="wait for a recorder node instead of starting one")
    sub.add_argument("--no-tracks", action="store_true", help="only record")

    summary = "find the moved objects' tracks in a demonstration"
    sub = commands.add("extract", extract, summary, "demo --topic --sampling --seed")
    sub.add_argument("--out", type=Path, required=True, help="the folder for tracks.npz and overlay.mp4")
    add_extraction_options(sub)

    summary = "the extractor's accuracy on hard simulated demonstrations"
    sub = commands.add("eval tracks", evaluate, summary, "--seed --sampling --json")
    sub.add_argument("--episodes", type=count, default=100, help="consecutive seeds, from --seed")

    sub = commands.add("eval speed", speed, "the extractor's speed on a clip, against RAFT-large's", "demo --json")

    summary = "fit the probe that tells people and things from scenery"
    sub = commands.add("fit-probe", fit_probe, summary)
    sub.add_argument("images", type=Path, help="a folder of JPEG photographs")
    sub.add_argument("masks", type=Path, help="a folder of PNGs of the same names, holding COCO category ids")
    sub.add_argument("--out", type=Path, required=True, help="the safetensors file")


def show_moves(tracks: "Tracks", overlay: Path) -> None:
    print(*map(tracks.describe, range(tracks.moves)), f"Check {overlay}", sep="\n", flush=True)


def record(args: Namespace) -> int:
    require_ros()
    from trajskill_bringup.recording import describe, record_at_terminal
    from trajskill_core.tracks import Tracks
    from trajskill_perception.demos import open_demo
    from trajskill_perception.overlay import save_overlay

    recorded = record_at_terminal(args)
    print(describe(recorded, args.bag), flush=True)
    if recorded.refusal:
        print(f"trajskill: the recording is kept, but has no tracks. {recorded.refusal}", file=sys.stderr)
    elif not args.no_tracks:
        tracks = Tracks.load(args.bag / "tracks.npz")
        save_overlay(open_demo(args.bag, recorded.topic), tracks, args.bag / "overlay.mp4")
        show_moves(tracks, args.bag / "overlay.mp4")
    return 0


def extract(args: Namespace) -> int:
    from trajskill_perception.demos import open_demo
    from trajskill_perception.extraction import extract_tracks
    from trajskill_perception.overlay import save_tracks

    source, options = open_demo(args.demo, args.topic, args.fps), extraction_options(args)
    with bar("tracks") as progress:
        tracks = extract_tracks(source, args.sampling, args.seed, progress, **options)
    save_tracks(source, tracks, args.out)
    show_moves(tracks, args.out / "overlay.mp4")
    return 0


def evaluate(args: Namespace) -> int:
    from tqdm import tqdm

    from trajskill_eval import tracking

    seeds = tqdm(range(args.seed, args.seed + args.episodes), "episodes", mininterval=2)
    rows = [tracking.run_episode(seed, args.sampling) for seed in seeds]
    return report(args, {"sampling": args.sampling} | tracking.summarise(rows))


def speed(args: Namespace) -> int:
    from trajskill_eval.tracking_speed import against_raft

    return report(args, against_raft(args.demo))


def fit_probe(args: Namespace) -> int:
    from trajskill_perception.probe import fit

    with bar("features") as progress:
        fit(args.images, args.masks, args.out, progress)
    return 0
