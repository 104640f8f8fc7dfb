"""The whole stack. With demo:=BAG it also performs the task."""

from launch import Action, LaunchContext, LaunchDescription
from trajskill_bringup import graph, launching


def stack(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    graph.check_robot(given["robot"])
    env = launching.environment(True, given["domain_id"])
    settings = {"seed": int(given["seed"]), "checkpoint": given["checkpoint"], "use_sim_time": True}
    actions = launching.nodes(graph.KITCHEN, settings, env)
    if given["demo"]:
        goal = ["imitate", f"--instruction={given['instruction']}", f"--seed={given['seed']}", "--", given["demo"]]
        actions.append(launching.client(goal, env, then_stop=False))
    return actions


def generate_launch_description() -> LaunchDescription:
    arguments = {
        "robot": ("mujoco", "What executes the task"),
        "seed": ("0", "Seed of the simulated scene"),
        "checkpoint": ("", "Folder of trained weights; empty for the shipped ones"),
        "demo": ("", "A demonstration in this scene to perform once the stack is up"),
        "instruction": ("", "The task in words"),
    }
    return launching.describe(arguments, stack)
