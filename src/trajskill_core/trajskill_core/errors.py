"""The ways a job ends early. `code` is the action error code; `exit_code` the command line's."""


class TrajSkillError(Exception):
    """An expected failure whose message names the cause and, where there is one, the fix."""

    code = 1
    exit_code = 1


class TaskError(TrajSkillError):
    """The robot tried and did not finish."""


class InputError(TrajSkillError):
    """A file, argument or installation is wrong."""

    code = 2
    exit_code = 2


class UnavailableError(TrajSkillError):
    """A node, topic or server is absent or went silent."""

    code = 3
    exit_code = 2


class CancelledError(TrajSkillError):
    """The caller cancelled the goal."""

    code = 4


class FaultError(TaskError):
    """The arm was stopped for safety. The policy node takes no further motion until it is recovered."""

    code = 5


def error_for(code: int, message: str) -> TrajSkillError:
    """Rebuild the error that an action result describes."""
    kinds = {kind.code: kind for kind in (InputError, UnavailableError, CancelledError, FaultError)}
    return kinds.get(code, TaskError)(message)
