"""`trajskill demo` and `trajskill run`: the whole job in the simulated kitchen."""

from argparse import Namespace

from trajskill_bringup.commands.parsing import Commands
from trajskill_bringup.commands.recordings import add_extraction_options, extraction_options
from trajskill_bringup.commands.terminal import announce, conclude
from trajskill_bringup.graph import check_robot
from trajskill_bringup.starter import require_ros


def register(commands: Commands) -> None:
    summary = "a simulated hand shows a task and the simulated Franka repeats it"
    shared = "--seed --demonstrator --instruction --executor --moves --new-layout --robot --world"
    shared += " --sampling --checkpoint --ros --out"
    commands.add("demo", demo, summary, shared)
    summary = "the simulated Franka repeats a clip filmed anywhere, in a staged scene"
    sub = commands.add(
        "run", run, summary, "demo --topic --instruction --executor --sampling --seed --checkpoint --out"
    )
    sub.add_argument("--move", type=int, default=0, help="which of several moves to repeat (default: 0, the first)")
    add_extraction_options(sub)


def demo(args: Namespace) -> int:
    from trajskill_core.checkpoint import SHIPPED, identify

    check_robot(args.robot)
    identify(checkpoint := args.checkpoint or SHIPPED)
    if args.ros:
        require_ros()
    from trajskill_eval.report import Stopwatch, run_folder
    from trajskill_eval.trials import Protocol, Trial

    protocol = Protocol.among(vars(args))
    trial, folder = Trial.draw(args.seed, protocol), run_folder(args.out)
    instruction = trial.instruction if args.instruction is None else args.instruction
    print(f"Seed {args.seed}: the {args.demonstrator} takes {', then '.join(map(str, trial.moves))}.", flush=True)
    if args.ros:
        from trajskill_bringup.over_ros import kitchen_graph

        with kitchen_graph(checkpoint, protocol, args.seed, folder / "logs", announce) as (operator, _):
            result, _ = operator.episode(args.seed, protocol, instruction, folder)
    else:
        from trajskill_eval.runs import Run

        result = Run(folder, checkpoint, args.seed, protocol, Stopwatch(announce)).simulated(trial, instruction)
    return conclude(result, folder)


def run(args: Namespace) -> int:
    from trajskill_core.checkpoint import SHIPPED
    from trajskill_eval.report import Stopwatch, run_folder
    from trajskill_eval.runs import Run
    from trajskill_eval.trials import Protocol
    from trajskill_perception.demos import open_demo

    protocol = Protocol(sampling=args.sampling, executor=args.executor)
    source, folder = open_demo(args.demo, args.topic, args.fps), run_folder(args.out)
    job = Run(folder, args.checkpoint or SHIPPED, args.seed, protocol, Stopwatch(announce))
    tracks = job.extract(source, **extraction_options(args))
    move = tracks.only(args.move)
    if tracks.moves > 1:
        print(*map(tracks.describe, range(tracks.moves)), sep="\n")
        print(f"Repeating move {args.move} alone; --move chooses another.", flush=True)
    return conclude(job.staged(move, source.instruction if args.instruction is None else args.instruction), folder)
