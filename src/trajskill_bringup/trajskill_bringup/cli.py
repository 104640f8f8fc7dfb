"""The `trajskill` command. It imports little, so that `--help` and argument errors are immediate."""

import atexit
import gc
import signal
import sys

from trajskill_bringup.commands import benchmarks, drawing, recordings, robot, simulation, skills, speed, training
from trajskill_bringup.commands.parsing import Commands
from trajskill_core.errors import InputError, TrajSkillError


def main(argv: list[str] | None = None) -> int:
    """Exit codes: 0 done, 1 the task failed, 2 the input or set-up is wrong, 130 interrupted."""
    commands = Commands()
    for family in (simulation, drawing, recordings, skills, robot, training, benchmarks, speed):
        family.register(commands)
    arguments = commands.parse(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    atexit.register(gc.freeze)  # collecting torch's modules at exit takes a second
    try:
        if getattr(arguments, "ray", None):
            from trajskill_core.workers import join_cluster

            join_cluster(arguments.ray)
        return int(arguments.run(arguments))
    except (TrajSkillError, OSError) as error:
        print(f"trajskill: {error}", file=sys.stderr)
        return getattr(error, "exit_code", InputError.exit_code)
    except KeyboardInterrupt:
        print("\ntrajskill: interrupted", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
