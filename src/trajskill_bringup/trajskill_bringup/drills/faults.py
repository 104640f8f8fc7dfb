"""The fault matrix: each kind of fault, struck at a seeded moment, and what must follow."""

import json
import re
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from trajskill_bringup.drills.rig import Rig
from trajskill_core.errors import FaultError, InputError, TaskError, TrajSkillError, UnavailableError
from trajskill_core.ros.client import DEADLINE, Call
from trajskill_core.ros.topics import wait_for
from trajskill_core.tracks import Tracks

STOPPING = 0.5
"""Seconds from noticing a fault until the arm must be at rest."""
_LAST_CHUNK = 0.4  # of setpoints that a dead policy leaves behind
_TIMED = ("commanded acceleration", "commanded jerk", "target distance")  # a late message raises these


@dataclass(frozen=True)
class Kind:
    cause: str  # a pattern that the error must hold
    deadline: float  # for noticing it
    stage: str = "execute"
    latest: float = 0.85  # share of the motion in which it strikes
    latches: bool = True


_NODE = DEADLINE + 0.5
KINDS = {
    "silent_camera": Kind("camera gives no new picture", 0.3),
    "frozen_camera": Kind("camera gives no new picture", 0.3),
    "silent_state": Kind("arm's state has stopped", 0.1),
    "reflex": Kind("a reflex", 0.1),
    "clock_forward": Kind("clock (has )?jumped", 0.1),
    "clock_back": Kind("clock (has )?jumped", 0.1),
    "hung_gripper": Kind("gripper did not finish", 3.0, latest=0.6),  # counted from the gripper's last command
    "missed_grasp": Kind("grasp missed", 3.0, latest=0.15),  # likewise
    "blocked_arm": Kind("blocked|a reflex", 3.0, latest=0.7),  # it shows only once the arm tries to move on
    "nan_output": Kind("non-finite", 0.15),
    "wild_output": Kind("wild command", 0.15),
    **{f"cancel_{stage}": Kind("cancelled", 1.5, stage, latches=False) for stage in ("record", "extract", "generate")},
    "cancel_execute": Kind("cancelled", 0.1, latches=False),
    "interrupt_policy": Kind("cancelled", 0.3, latches=False),  # Ctrl-C
    "kill_recorder": Kind("recorder node", _NODE, "record", latches=False),
    "kill_flow": Kind("flow node", _NODE, "extract", latches=False),
    "kill_generator": Kind("generator node", _NODE, "generate", latches=False),
    "kill_policy": Kind("policy node", _NODE, latches=False),
    "kill_coordinator": Kind("coordinator node", 1.1),
    "kill_simulator": Kind("simulator node", 0.1),
}
_STAGE_SECONDS = {"record": 1.0, "extract": 0.2, "generate": 0.03}


def _start(rig: Rig, name: str, folder: Path, share: float, again: bool) -> Call:
    """A goal, at the moment to strike."""
    operator, kind = rig.operator, KINDS[name]
    operator.reset(rig.seed)
    if again and name in ("kill_flow", "kill_generator"):  # their work was too brief to hit, so they die before it
        rig.nodes.processes[name.removeprefix("kill_")].kill()
    if kind.stage == "record":
        call = operator.recorder.stage.start(bag=str(folder / "demo"), duration=30.0)
    else:
        call = operator.coordinator.start(demo=str(rig.demo), seed=rig.seed, folder=str(folder))
        wait_for(
            lambda: call.is_done() or getattr(call.feedback, "stage", "") in (kind.stage, "execute"), 120, "It hangs."
        )
    if kind.stage == "execute":
        rig.is_moving()
        wait_for(lambda: call.is_done() or rig.is_moving(), 60, "The arm never moved.")
    time.sleep(share * _STAGE_SECONDS.get(kind.stage, kind.latest * rig.moving_for))
    return call


def _strike(rig: Rig, name: str, call: Call) -> float:
    verb, _, victim = name.partition("_")
    struck = time.monotonic()
    if verb == "cancel":
        call.cancel()
    elif verb in ("kill", "interrupt"):
        rig.nodes.processes[victim].send_signal(signal.SIGKILL if verb == "kill" else signal.SIGINT)
    else:
        struck = rig.inject(name)
    return struck


def _is_intact(folder: Path) -> bool:
    """No file is partial or unreadable, and a run that has a generated video has a result, which is a failure."""
    try:
        for video in folder.glob("*.mp4"):
            with av.open(str(video)) as container:
                next(container.decode(video=0))
        if (folder / "tracks.npz").exists():
            Tracks.load(folder / "tracks.npz")
        if (folder / "generated.mp4").exists() or (folder / "result.json").exists():
            return json.loads((folder / "result.json").read_bytes())["success"] is False and not [*folder.glob(".*")]
    except (OSError, ValueError, StopIteration, InputError):
        return False
    return not [*folder.glob(".*")]


def _next_goal(rig: Rig, name: str, folder: Path, whole_task: bool, audits: list[Any]) -> str:
    """Mend, recover, and go home from where the fault left the arm; why that failed, if it did."""
    operator, (verb, _, victim) = rig.operator, name.partition("_")
    if verb in ("kill", "interrupt"):
        rig.nodes.processes[victim].wait(30)
    try:
        rig.mend()
        if KINDS[name].latches:
            with suppress(FaultError):
                operator.home()
                return "The fault did not latch."
        operator.recover()
        operator.home()
        audits.append(rig.audit())
        if KINDS[name].stage == "record":
            operator.record(folder / "again", 0.3)
        failure = rig.repeat(folder / "next") if whole_task else ""
        audits.append(rig.audit())
        return failure
    except TrajSkillError as error:
        return str(error)


def trial(rig: Rig, name: str, seed: int, whole_task: bool = False) -> dict[str, Any]:
    """One row. `problems` is what went wrong; `late` is what depends on the machine's keeping up."""
    kind, share = KINDS[name], np.random.default_rng([seed, 7]).random()
    for attempt in range(4):  # a goal can slip past the moment, and end untouched
        folder = rig.folder / f"{name}-{seed}-{attempt}"
        call = _start(rig, name, folder, share / (1 + attempt), attempt > 0)
        before, error = rig.audit() if name == "kill_simulator" else None, ""
        rig.reports("policy")
        struck = _strike(rig, name, call)
        try:
            call.wait()
        except TrajSkillError as ending:
            error = str(ending)
            break
        _next_goal(rig, name, folder, False, [])
    else:
        raise TaskError(f"{name} never ended a goal.")
    told = [at for at, said in rig.reports("policy") if said["last error"] and at > struck]
    noticed, audit = min([*told, time.monotonic()]), before or rig.audit_at_rest()
    since = max(struck, audit.last_gripped) if name in ("hung_gripper", "missed_grasp") else struck
    stopping = max(audit.last_moved - (struck + _LAST_CHUNK if name == "kill_policy" else noticed), 0)
    with suppress(UnavailableError):  # the policy outlives a killed coordinator, and is still writing its video
        wait_for(lambda: _is_intact(folder), 10, "")
    audits, intact = [audit], _is_intact(folder)
    following = _next_goal(rig, name, folder, whole_task, audits)
    peaks = dict(sorted(pair for one in audits for pair in zip(one.limits, one.peaks, strict=True)))  # the largest
    problems = {f"{limit} exceeded": peak > 1 and limit not in _TIMED for limit, peak in peaks.items()} | {
        "the error does not name the cause": not re.search(kind.cause, error),
        "the gripper was commanded after the fault": audit.last_gripped > noticed + 0.05,
        "the arm did not stop": stopping > 2.5,
        "the run folder is damaged": not intact,
        f"the next goal failed: {following}": bool(following),
    }
    late = {f"{limit} exceeded": peaks.get(limit, 0) > 1 for limit in _TIMED}
    late |= {"noticed late": noticed - since > kind.deadline, "stopped late": stopping > STOPPING}
    return {
        "kind": name,
        "seed": seed,
        "error": error,
        "noticed_s": round(noticed - since, 3),
        "stopping_s": round(stopping, 3),
        "peaks": {limit: round(peak, 3) for limit, peak in peaks.items()},
        "whole_task": whole_task,
        "attempts": attempt + 1,
        "problems": [problem for problem, found in problems.items() if found],
        "late": [problem for problem, found in late.items() if found],
    }
