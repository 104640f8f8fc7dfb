"""What the launch files share."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

from launch import Action, LaunchContext, LaunchDescription
from trajskill_bringup import graph
from trajskill_core.cell import DESCRIPTIONS, Cell

CELL_ARGUMENTS = {"cell": ("", "A YAML file of the settings below; an argument overrides it")} | {
    name: ("", f"{DESCRIPTIONS[name]}. Unset: {default!r}") for name, default in Cell().settings().items()
}
DRIVER_ARGUMENTS = {
    "robot_ip": ("", "The arm's address; it has no default"),
    "use_fake_hardware": ("false", "Start the driver without an arm"),
}


def environment(simulated: bool, domain: str) -> dict[str, str]:
    return graph.isolated(os.environ, int(domain)) if simulated else dict(os.environ)


def cell_of(context: LaunchContext, defaults: Mapping[str, object] | None = None) -> Cell:
    """Launch arguments, over the cell file, over `defaults`."""
    given = context.launch_configurations
    overrides = {name: given[name] for name in DESCRIPTIONS if given[name]}
    return Cell.load(Path(given["cell"]) if given["cell"] else None, overrides, defaults)


def is_set(context: LaunchContext, name: str) -> bool:
    return IfCondition(context.launch_configurations[name]).evaluate(context)


def driver_environment(context: LaunchContext, cell: Cell) -> dict[str, str]:
    """Fake hardware has a real arm's names too, so it is kept apart as a simulation is."""
    if is_set(context, "use_fake_hardware"):
        return graph.isolated(os.environ, int(context.launch_configurations["domain_id"]))
    return graph.beside_a_real_arm(os.environ, cell)


def nodes(specs: Sequence[graph.NodeSpec], settings: dict[str, object], env: dict[str, str]) -> list[Action]:
    """The launch ends when any of them does."""

    def parameters(spec: graph.NodeSpec) -> dict[str, ParameterValue]:
        # Typed, or a folder named 2027 would arrive as a number.
        values = {name: settings[name] for name in settings.keys() & {*spec.parameters, "autostart"}}
        return {
            name: ParameterValue(value, value_type=list[float] if isinstance(value, list) else type(value))
            for name, value in values.items()
        }

    return [
        Node(
            package=spec.package,
            executable=spec.name,
            name=spec.name,
            namespace=str(settings.get("namespace", "")),
            parameters=[parameters(spec)],
            env=env,
            output="screen",
            on_exit=Shutdown(reason=f"the {spec.name} node exited"),
        )
        for spec in specs
    ]


def client(arguments: list[str], env: dict[str, str], then_stop: bool) -> Action:
    """A `trajskill` command. No shell is involved, so users' text stays text."""
    command = [ExecutableInPackage("trajskill", "trajskill_bringup"), *arguments]
    return ExecuteProcess(cmd=command, env=env, output="screen", on_exit=Shutdown() if then_stop else None)


def describe(
    arguments: dict[str, tuple[str, str]], build: Callable[[LaunchContext], list[Action]]
) -> LaunchDescription:
    """`arguments` maps each name to its default and its description."""
    domain = {"domain_id": (str(graph.SIMULATION_DOMAINS[0]), "The simulation's ROS domain; never a real arm's")}
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in (arguments | domain).items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=build)])
