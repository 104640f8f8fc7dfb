"""What the launch files share."""

import os
from collections.abc import Callable, Sequence

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

from launch import Action, LaunchContext, LaunchDescription
from trajskill_bringup import graph


def environment(simulated: bool, domain: str) -> dict[str, str]:
    return graph.isolated(os.environ, int(domain)) if simulated else dict(os.environ)


def nodes(specs: Sequence[graph.NodeSpec], settings: dict[str, object], env: dict[str, str]) -> list[Action]:
    """The launch ends when any of them does."""

    def parameters(spec: graph.NodeSpec) -> dict[str, ParameterValue]:
        # Typed, or a folder named 2027 would arrive as a number.
        return {
            name: ParameterValue(settings[name], value_type=type(settings[name]))
            for name in settings.keys() & spec.parameters
        }

    return [
        Node(
            package=spec.package,
            executable=spec.name,
            name=spec.name,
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
