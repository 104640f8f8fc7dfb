"""The whole stack, in the simulated kitchen or beside a real arm. With demo:=BAG it also performs the task."""

import os
from dataclasses import replace
from pathlib import Path

from ament_index_python import get_package_share_directory
from launch.actions import IncludeLaunchDescription
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription
from trajskill_bringup import graph, launching
from trajskill_core.errors import InputError


def stack(context: LaunchContext) -> list[Action]:
    given, share = context.launch_configurations, Path(get_package_share_directory("trajskill_bringup"))
    settings = {"seed": int(given["seed"]), "checkpoint": given["checkpoint"]}
    settings["autostart"] = launching.is_set(context, "autostart")
    actions: list[Action] = []
    if given["robot"] == "franka":
        cell, specs = launching.cell_of(context), list(graph.STACK)
        if fake := launching.is_set(context, "use_fake_hardware"):
            cell = replace(cell, gripper=graph.STAND_IN_GRIPPER.name, broadcaster="none")
            specs.append(graph.STAND_IN_GRIPPER)
        env = launching.driver_environment(context, cell)
        if fake or given["robot_ip"]:
            actions.append(IncludeLaunchDescription(str(share / "launch/driver.launch.py")))
    else:
        graph.check_robot(given["robot"])
        cell, specs = launching.cell_of(context, graph.SIMULATED_CELL), list(graph.KITCHEN)
        env = graph.isolated(os.environ, int(given["domain_id"]))
        settings |= graph.SIMULATED | {"engine": given["robot"], "moves": int(given["moves"])}
        settings["new_layout"] = launching.is_set(context, "new_layout")
    actions += launching.nodes(specs, settings | cell.settings(), env)
    if launching.is_set(context, "rviz"):
        view = ["-d", str(share / "config/trajskill.rviz"), "-f", cell.base]
        clock = {"use_sim_time": given["robot"] != "franka"}
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=cell.namespace,
                arguments=view,
                parameters=[clock],
                env=env,
            )
        )
    if given["demo"] and given["skill"]:
        raise InputError("Give demo:= or skill:=, and not both.")
    if task := given["demo"] or given["skill"]:
        goal = ["imitate"] if given["demo"] else ["skill", "run"]
        goal += ["--wait=60", *(f"--{name}={given[name]}" for name in ("instruction", "seed", "executor"))]
        goal += [f"--namespace={cell.namespace}", *["--dry-run"] * launching.is_set(context, "dry_run")]
        actions.append(launching.client([*goal, "--", task], env, then_stop=False))
    return actions


def generate_launch_description() -> LaunchDescription:
    arguments = {
        "robot": (
            "mujoco",
            "mujoco, gazebo, or franka: with robot_ip it starts the driver, and without it joins a running one",
        ),
        "seed": ("0", "Seed of the simulated scene"),
        "checkpoint": ("", "Folder of trained weights, or hf:OWNER/NAME; empty for the shipped ones"),
        "demo": ("", "A demonstration in this scene to perform once the stack is up; a real arm waits to be enabled"),
        "skill": ("", "A saved skill to perform instead, wherever its things now are"),
        "executor": ("learned", "learned, or geometric: our addition to the paper's method, which needs no training"),
        "moves": ("1", "Of the simulated scene's task, up to 3"),
        "new_layout": ("false", "Move and turn the simulated scene's things, for replaying a skill"),
        "instruction": ("", "The task in words"),
        "dry_run": ("false", "Only show the demonstration's plan"),
        "rviz": ("false", "Open RViz with the previews"),
        "autostart": ("true", "false leaves the nodes unconfigured, for a lifecycle manager"),
    }
    return launching.describe(arguments | launching.DRIVER_ARGUMENTS | launching.CELL_ARGUMENTS, stack)
