"""The main job and the benchmark through a node graph that is started for them."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trajskill_bringup import graph
from trajskill_bringup.client import spinning_node
from trajskill_bringup.simulated import Operator
from trajskill_bringup.starter import Nodes, private_domain, running
from trajskill_core.checkpoint import portable
from trajskill_core.errors import InputError, TaskError
from trajskill_eval.trials import Protocol, Row, Trial
from trajskill_sim.referee import Verdict


@contextmanager
def kitchen_graph(
    checkpoint: Path, protocol: Protocol, seed: int, logs: Path, announce: Callable[[str], object]
) -> Iterator[tuple[Operator, Nodes]]:
    check_protocol(protocol)
    settings = graph.SIMULATED | {"checkpoint": portable(checkpoint), "engine": protocol.robot, "seed": seed}
    announce("start")
    with private_domain(), running(graph.KITCHEN, settings, logs) as nodes, spinning_node() as node:
        operator = Operator(node, nodes.check, announce)
        operator.wait_for_graph()
        yield operator, nodes


def check_protocol(protocol: Protocol) -> None:
    plain = (protocol.control, protocol.preset, protocol.mishap, protocol.world) == ("none", "random", "none", None)
    if not plain or protocol.unseen_world:
        raise InputError("Controls, presets, mishaps and other worlds run in one process only. Leave out --ros.")


def run_episodes(checkpoint: Path, protocol: Protocol, seeds: range) -> Iterator[Row]:
    scratch = Path(tempfile.mkdtemp(prefix="trajskill-eval-"))  # kept for its logs if a node fails
    with kitchen_graph(checkpoint, protocol, seeds[0], scratch, lambda _: None) as (operator, nodes):
        for seed in seeds:
            trial, folder = Trial.draw(seed, protocol), scratch / str(seed)
            try:
                result, verdict = operator.episode(seed, protocol, trial.instruction, folder)
                seconds = result.seconds
            except (InputError, TaskError) as refusal:
                verdict, seconds = Verdict.refused(str(refusal)), {}
            yield trial.score(verdict, not protocol.new_layout) | {
                "seconds": seconds,
                "graph_memory_mb": nodes.peak_memory_mb(),
            }
            shutil.rmtree(folder)
    shutil.rmtree(scratch)
