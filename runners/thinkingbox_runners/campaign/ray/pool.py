"""Keeps workers running, and plays each trial on one of them."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Self

import ray

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Role
from thinkingbox_loaders.runs.ledger import Bill
from thinkingbox_runners.campaign.budget import Meter, charge_all
from thinkingbox_runners.campaign.ray.connection import connected
from thinkingbox_runners.campaign.ray.placement import Requirements, Seat, place
from thinkingbox_runners.campaign.ray.remote import RemoteWorker, WorkerLost
from thinkingbox_runners.campaign.ray.shipping import OwnCode, OwnFiles, model_variables, system_variables
from thinkingbox_runners.campaign.ray.worker import Assignment
from thinkingbox_runners.campaign.runner import Job, JobResult
from thinkingbox_runners.models.local.replica import needs_server
from thinkingbox_runners.models.local.servers import GRACE_SECONDS
from thinkingbox_runners.runtime import cancel_all
from thinkingbox_runners.trial.participants import Participants
from thinkingbox_runners.trial.prepared import PreparedSuite
from thinkingbox_runners.trial.record import new_trial

MAX_PLAYS = 3  # of a trial whose worker is lost each time
MAX_LOSSES = 3  # of a seat's workers in a row, with no trial finished between them
LOOK_SECONDS = 2  # how often to look for nodes that have joined
STRAGGLER_SECONDS = 30  # how long the first worker that is ready waits for the others
STOP_SECONDS = 3 * GRACE_SECONDS


class WorkerPool:
    """A `TrialRunner` that plays trials on Ray workers, and replaces those that are lost.

    While the pool is opening, a bad setup on any worker stops the run. Later, it only leaves that worker's node out.
    """

    def __init__(
        self, address: str, prepared: PreparedSuite, who: Participants, folder: Path, on_pushback: Callable[[], None]
    ) -> None:
        """Prepare what the workers will be sent. Their server logs and kept databases come back to `folder`."""
        self.provenance: dict[Role, Json] = {}
        self.loads = ()  # each worker holds its own servers
        self._address, self._suite, self._folder, self._on_pushback = address, prepared.suite, folder, on_pushback
        variables, self._needs = model_variables(who.roles), Requirements.of(who.roles)
        self._serves_the_agent = who.roles.agent is not None and needs_server(who.roles.agent)
        portable, own_code = replace(who, agent=None, approve=None), OwnCode.pack(prepared.suite, who)
        variables |= system_variables(prepared.suite)
        self._given = Assignment(
            prepared.suite, prepared.options, portable, own_code, variables, OwnFiles.pack(prepared)
        )
        self._workers: dict[RemoteWorker, asyncio.Task[None]] = {}
        self._numbers = count(1)
        self._losses: Counter[Seat] = Counter()
        self._last_loss: Exception | None = None
        self._unfit_nodes: set[str] = set()
        self._unprobed = who.preflight
        self._prober: RemoteWorker | None = None
        self._open_trials = self._most_open_trials = 0
        self._is_open = self._is_closing = False
        self._failure: Exception | None = None
        self._changed = asyncio.Event()

    @property
    def agent_copies(self) -> int:
        return len(self._workers) if self._serves_the_agent else 1

    async def __aenter__(self) -> Self:
        if model := self._needs.loopback_model:
            say(f"{model} is at a loopback address, so only nodes on this machine will play.")
        async with AsyncExitStack() as stack:
            stack.enter_context(connected(self._address))
            self._assignment = ray.put(self._given)
            self._keeper = asyncio.create_task(self._keep_filled())
            stack.push_async_callback(self._close)
            await self._until(lambda: bool(self._playing()) and not (self._unprobed and self._prober))
            with suppress(TimeoutError):
                async with asyncio.timeout(STRAGGLER_SECONDS):
                    await self._until(lambda: len(self._playing()) == len(self._workers))
            await self._until(lambda: not self._unprobed)
            self._exits = stack.pop_all()
        self._is_open = True
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._exits.aclose()

    async def _close(self) -> None:
        self._is_closing = True
        self._keeper.cancel()
        workers = dict(self._workers)
        tasks = [*workers.values(), *(asyncio.create_task(worker.stop()) for worker in workers if worker.started)]
        for worker, task in workers.items():
            if not worker.started:
                task.cancel()
        try:
            await asyncio.wait([self._keeper, *tasks], timeout=STOP_SECONDS)
        finally:
            for worker in workers:
                worker.kill()
            await cancel_all(tasks)

    async def play(self, job: Job, meter: Meter) -> JobResult:
        self._open_trials += 1
        self._most_open_trials = max(self._most_open_trials, self._open_trials)
        lost: list[Bill] = []
        try:
            played = await self._play_until_done(job, meter, lost)
        finally:
            self._open_trials -= 1
        charge_all(played.trial, lost)
        return played

    async def _play_until_done(self, job: Job, meter: Meter, lost: list[Bill]) -> JobResult:
        for _ in range(MAX_PLAYS):
            await self._until(lambda: bool(self._playing()))
            workers, bills = self._playing(), list[Bill]()
            with place([worker.workload for worker in workers], self._suite.task(job.task_ref)) as position:
                outcome = await (worker := workers[position]).play(job, meter, bills)
            if outcome.error:
                raise outcome.error
            if not outcome.played:
                lost += bills
            elif outcome.broke:  # only the judge's server died
                job = replace(job, unjudged=outcome.played.trial)
            else:
                del self._losses[worker.seat]
                return outcome.played
        error = f"It was played {MAX_PLAYS} times, and its worker was lost each time."
        return JobResult(job.unjudged or new_trial(self._suite.task(job.task_ref), job.trial, error))

    def _playing(self) -> list[RemoteWorker]:
        return [worker for worker in self._workers if worker.ready and not worker.broken]

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not self._failure and not condition():
            self._changed.clear()
            await self._changed.wait()
        if self._failure:
            raise self._failure

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self._changed.set()

    async def _keep_filled(self) -> None:
        try:
            while not self._failure:
                self._fill()
                await asyncio.sleep(LOOK_SECONDS)
        except Exception as error:
            self._fail(error)

    def _fill(self) -> None:
        taken = {worker.seat for worker in self._workers}
        seats = self._needs.seats(ray.nodes(), ray.util.get_node_ip_address())
        for seat in sorted(seats, key=lambda seat: self._losses[seat]):
            is_usable = self._losses[seat] < MAX_LOSSES and seat.node_id not in self._unfit_nodes
            if is_usable and seat not in taken and len(self._workers) < self._needs.workers(self._most_open_trials):
                worker = RemoteWorker(next(self._numbers), seat, self._folder, self._on_pushback, self._needs.replicas)
                self._workers[worker] = asyncio.create_task(self._supervise(worker))
        if self._workers:
            return
        if self._last_loss is None:
            raise InputError(self._needs.unmet())
        kind = type(self._last_loss) if isinstance(self._last_loss, InputError) else InputError
        way_on = "Finished trials are safe, and the same command resumes."
        raise kind(f"No Ray worker is left. {way_on} The last: {self._last_loss}")

    async def _supervise(self, worker: RemoteWorker) -> None:
        try:
            await worker.wait_until_placed()
            if self._unprobed and not self._prober:
                self._prober = worker
            await worker.serve(self._assignment, self._prober is worker, partial(self._admit, worker))
        except (InputError, WorkerLost) as error:
            self._note_loss(worker, error)
        except Exception as error:
            self._fail(error)
        finally:
            del self._workers[worker]
            self._changed.set()
            worker.kill()

    def _admit(self, worker: RemoteWorker, provenance: dict[Role, Json]) -> None:
        for role, facts in provenance.items():
            ours, theirs = self.provenance.setdefault(role, facts).get("revision"), facts.get("revision")
            if ours != theirs:
                raise InputError(f"It has revision {theirs} of the {role} model, not {ours}. Pin one with --revision.")
        self._unprobed &= self._prober is not worker
        worker.ready = True
        say(f"{worker.name} is ready.")
        self._changed.set()

    def _note_loss(self, worker: RemoteWorker, error: InputError | WorkerLost) -> None:
        self._last_loss = named = type(error)(f"{worker.name}: {error}")
        self._losses[worker.seat] += 1
        if self._prober is worker:
            self._prober = None
        if self._is_closing:
            return
        if worker.ready:
            say(f"{worker.name} is lost, and its open trials will be played again. {error}")
        elif isinstance(error, WorkerLost):
            say(f"{worker.name} did not start. {error}")
        elif self._is_open:
            self._unfit_nodes.add(worker.seat.node_id)
            say(f"{worker.name} could not start, so that node gets no new worker. {error}")
        else:
            self._fail(named)
