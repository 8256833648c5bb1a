"""The driver's end of one worker."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Role
from thinkingbox_loaders.files import staged
from thinkingbox_loaders.runs.ledger import Bill
from thinkingbox_runners.campaign.budget import Meter, OverBudget
from thinkingbox_runners.campaign.ray.placement import Seat, Workload
from thinkingbox_runners.campaign.ray.worker import Worker, WorkerReply, WorkerUpdate
from thinkingbox_runners.campaign.runner import Job
from thinkingbox_runners.options import MAX_CONCURRENCY
from thinkingbox_runners.trial.record import KEPT_DATABASES, database_name

PLACEMENT_SECONDS = 90
# Stop Ray from killing a dying worker's children. One of them is there to end the worker's model server, which would
# otherwise go on holding the GPU.
_SPARE_ITS_CHILDREN = {"env_vars": {"RAY_kill_child_processes_on_worker_exit": "false"}}


class WorkerLost(Exception):
    """Raised when a worker's process or node is gone, or the worker never started."""


class RemoteWorker:
    def __init__(
        self, number: int, seat: Seat, folder: Path, on_pushback: Callable[[], None], holds_servers: bool
    ) -> None:
        self.name = f"Worker {number} on {seat.host}"
        self.seat = seat
        self.started = self.ready = self.broken = False
        self.workload = Workload(holds_servers)
        self._folder, self._on_pushback = folder, on_pushback
        self._tickets = count()
        actor = {
            "num_cpus": 1,
            "num_gpus": seat.gpus,
            "max_concurrency": MAX_CONCURRENCY + 2,  # with news() and stop()
            "scheduling_strategy": NodeAffinitySchedulingStrategy(seat.node_id, soft=False),
            "runtime_env": _SPARE_ITS_CHILDREN if holds_servers else None,
        }
        self._actor = ray.remote(Worker).options(**actor).remote(number, str(folder))

    async def wait_until_placed(self) -> None:
        try:
            theirs = await asyncio.wait_for(self._actor.version.remote(), PLACEMENT_SECONDS)
        except TimeoutError:
            raise WorkerLost(
                f"Ray did not start it within {PLACEMENT_SECONDS} s. Other jobs may hold the node (see `ray status`)."
            ) from None
        except RayError as error:
            if "No module named" in str(error):
                raise InputError(f"{_last_line(error)}. Install thinkingbox-data on every node.") from None
            raise WorkerLost("Its process or its node died.") from error
        if theirs != (ours := version("thinkingbox-data")):
            raise InputError(f"It has thinkingbox-data {theirs}, and the driver has {ours}. Install the same on both.")

    async def serve(self, assignment: Any, preflight: bool, on_ready: Callable[[dict[Role, Json]], None]) -> None:
        """Start the worker, and relay its news. Returns once it stops as asked, or else raises what ended it."""
        failure, over = None, False
        try:
            await self._actor.start.remote(assignment, preflight)
            self.started = True
            while not over:
                news: WorkerUpdate = await self._actor.news.remote()
                self._relay(news)
                failure, over = failure or news.failure, news.over
                if news.provenance is not None:
                    on_ready(news.provenance)
        except RayTaskError as error:
            raise WorkerLost(_last_line(error)) from error
        except RayError as error:
            raise failure or WorkerLost("Its process or its node died.") from error
        if failure:
            raise failure if isinstance(failure, InputError) else WorkerLost(str(failure))

    async def play(self, job: Job, meter: Meter, bills: list[Bill]) -> WorkerReply:
        """Play a trial on this worker.

        Each bill is added to `bills` as it comes, so the cost is known even if the worker is lost.
        """
        try:
            outcome = await self._follow(job, meter, bills)
        except RayTaskError:
            raise  # a bug, which would stop a run on one machine too
        except RayError:
            outcome = WorkerReply(broke=True)
            self.kill()  # it may only be out of reach, and must not play on
        self.broken |= outcome.broke
        if outcome.played and outcome.database:
            suffix, content = outcome.database
            path = self._folder / KEPT_DATABASES / database_name(outcome.played.trial, suffix)
            try:
                with staged(path) as new:
                    new.write_bytes(content)
            except OSError as error:
                say(f"Warning: trial {job.trial} of {job.task_ref} is stored, but not its database: {error}")
        return outcome

    async def _follow(self, job: Job, meter: Meter, bills: list[Bill]) -> WorkerReply:
        ticket = next(self._tickets)
        event = await self._actor.play.remote(ticket, job)
        while not isinstance(event, WorkerReply):
            may_request = None
            if isinstance(event, Bill):
                bills.append(event)
                meter.add(event)
            else:
                may_request = await _is_within_budget(meter)
            event = await self._actor.go_on.remote(ticket, may_request)
        return event

    async def stop(self) -> None:
        """Ask the worker to end its trials and its servers, and to clear its folder."""
        with suppress(RayError):
            await self._actor.stop.remote()

    def kill(self) -> None:
        ray.kill(self._actor)

    def _relay(self, news: WorkerUpdate) -> None:
        if news.pushed_back:
            self._on_pushback()
        for line in news.lines:
            say(f"{self.name}: {line}")
        for name, gained in news.logs.items():
            with suppress(OSError), (self._folder / name).open("ab") as log:  # the journal reports a full disk
                log.write(gained)


async def _is_within_budget(meter: Meter) -> bool:
    try:
        await meter.before_request()
    except OverBudget:
        return False
    return True


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
