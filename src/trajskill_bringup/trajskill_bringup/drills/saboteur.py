"""The policy node with one more service, `sabotage`, which spoils the network's output."""

import time
from typing import Any

import numpy as np
from trajskill_interfaces.srv import InjectFault

from trajskill_core.arrays import Array
from trajskill_core.progress import Progress
from trajskill_core.robot import Observation
from trajskill_core.ros.job import Job
from trajskill_policy.execution import Agent
from trajskill_policy.node import PolicyNode
from trajskill_policy.safety import Limits


class SabotagedPolicy(PolicyNode):
    def __init__(self) -> None:
        super().__init__()
        self._sabotage, self._rng = "", np.random.default_rng(0)
        self.create_service(InjectFault, "sabotage", self._set)

    def _set(self, request: Any, response: Any) -> Any:
        self._sabotage, response.success, response.at = request.fault, True, time.monotonic()
        return response

    def drive(self, job: Job, agent: Agent, limits: Limits, progress: Progress) -> None:
        def spoilt(seen: Observation) -> Array:
            chunk = agent(seen)
            if self._sabotage:
                wrong = (
                    np.nan if self._sabotage == "nan_output" else self._rng.choice([-1, 1]) * self._rng.uniform(7, 99)
                )
                chunk.flat[self._rng.integers(chunk.size)] = wrong
            return chunk

        super().drive(job, spoilt, limits, progress)


main = SabotagedPolicy.main
