"""Where workers can run, and which of them gets a trial."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from thinkingbox_data.errors import InputError, quoted
from thinkingbox_data.loopback import is_loopback_url
from thinkingbox_data.tasks import Json, Task
from thinkingbox_runners.models.affinity.copies import Occupancy, choose
from thinkingbox_runners.models.local.arguments import option
from thinkingbox_runners.models.local.replica import needs_server
from thinkingbox_runners.models.roles import Roles
from thinkingbox_runners.models.settings import ModelSettings

TRIALS_FOR_A_WORKER = 4  # fewer would not repay a process

_PARALLEL = (("--tensor-parallel-size", "-tp"), ("--pipeline-parallel-size", "-pp"), ("--data-parallel-size", "-dp"))


@dataclass(frozen=True)
class Seat:
    """A seat: room on a node for one worker, which takes a CPU and the GPUs of its model server."""

    node_id: str
    host: str
    index: int
    gpus: int


@dataclass(frozen=True)
class Requirements:
    replicas: bool = False  # each worker starts a model server
    gpus: int = 0  # that vLLM needs on one node
    loopback_model: str | None = None  # which only the driver's machine can reach

    @classmethod
    def of(cls, roles: Roles) -> Self:
        models = [settings for _, settings in roles.items() if settings.provider != "scripted"]
        served = list(filter(needs_server, models))
        return cls(
            replicas=bool(served),
            # A worker's servers share its GPUs, as they do on one machine.
            gpus=max((_gpus(settings) for settings in served if settings.provider == "vllm"), default=0),
            loopback_model=next((it.model for it in models if is_loopback_url(it.url or "")), None),
        )

    def seats(self, nodes: Sequence[Json], driver_host: str) -> list[Seat]:
        """List the seats for workers on the `nodes` of `ray.nodes()`. All first seats come before any second one."""
        usable = [node for node in nodes if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
        if self.loopback_model:
            usable = [node for node in usable if node["NodeManagerAddress"] == driver_host]
        # transformers takes a GPU where there is one, and otherwise all of a machine's cores.
        gpus = self.gpus or int(self.replicas and any(node["Resources"].get("GPU") for node in usable))
        seats = []
        for node in usable:
            room = int(node["Resources"]["CPU"])
            if self.replicas:
                room = min(room, int(node["Resources"].get("GPU", 0)) // gpus) if gpus else 1
            seats += [Seat(node["NodeID"], node["NodeManagerAddress"], index, gpus) for index in range(room)]
        return sorted(seats, key=lambda seat: seat.index)

    def workers(self, most_open_trials: int) -> float:
        """How many workers are worth starting. With model servers, which take minutes to load, every seat is filled."""
        return math.inf if self.replicas else max(2, math.ceil(most_open_trials / TRIALS_FOR_A_WORKER))

    def unmet(self) -> str:
        where = "on this machine" if self.loopback_model else "of the Ray cluster"
        if not self.gpus:
            return f"No node {where} has a CPU for a worker (see `ray status`)."
        return (
            f"A vllm/ replica needs a CPU and {self.gpus} GPU{'s' * (self.gpus > 1)} on one node, and no node {where} "
            "has that (see `ray status`). For a server that is already running, give --base-url."
        )


class Workload:
    """The trials that one worker has open, and what it has kept from earlier ones."""

    def __init__(self, holds_servers: bool) -> None:
        self.occupancy = Occupancy()
        self.played_tasks: set[str] = set()
        self._holds_servers = holds_servers

    @property
    def load(self) -> int:
        return self.occupancy.load if self._holds_servers else self.occupancy.trials

    def is_warm_for(self, task: Task) -> bool:
        """Whether this worker already has something cached that the task can use.

        With a model server, what saves most is the scenario's prompt prefix. Without one, it is the task's database.
        """
        return self.occupancy.holds(task.scenario_id) if self._holds_servers else task.task_ref in self.played_tasks


@contextmanager
def place(workloads: Sequence[Workload], task: Task) -> Iterator[int]:
    """Choose a worker for a trial, and yield its position. The trial counts towards its load until the block ends."""
    position = choose([it.load for it in workloads], [it.is_warm_for(task) for it in workloads])
    chosen = workloads[position]
    chosen.played_tasks.add(task.task_ref)
    chosen.occupancy.open(task.scenario_id)
    try:
        yield position
    finally:
        chosen.occupancy.close(task.scenario_id)


def _gpus(settings: ModelSettings) -> int:
    gpus = 1
    for flag, short in _PARALLEL:
        size = option(settings.server_args, flag)
        size = option(settings.server_args, short) if size is None else size
        if size is not None and not (size.isdecimal() and int(size)):
            raise InputError(f"{flag} in --vllm-args needs a number of GPUs, not {quoted(size)}.")
        gpus *= int(size or 1)
    return max(gpus, max(settings.gpu_ids, default=0) + 1)
