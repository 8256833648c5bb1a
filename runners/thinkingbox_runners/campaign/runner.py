"""`TrialRunner`, through which a campaign plays its trials, and `LocalRunner`, which plays them on this machine."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from thinkingbox_data.errors import InputError
from thinkingbox_data.sandbox.environment import FatalEnvironmentFailure
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.tasks import Json, Task
from thinkingbox_data.trials import Message, Role, Trial
from thinkingbox_runners.agents.deployed.playing import DeployedAgent
from thinkingbox_runners.agents.model_loop import play_model
from thinkingbox_runners.agents.model_url import ModelAccess
from thinkingbox_runners.agents.own_agent import play_own_agent
from thinkingbox_runners.agents.scripts import ScriptedModel
from thinkingbox_runners.agents.trial_urls import close_idle_listener
from thinkingbox_runners.campaign.budget import Meter, MeteredModel
from thinkingbox_runners.models.base import FatalEndpointError
from thinkingbox_runners.models.local.load import ReadLoad
from thinkingbox_runners.options import model_seed
from thinkingbox_runners.runtime import Garbage
from thinkingbox_runners.trial.episode import Episode, History
from thinkingbox_runners.trial.harness import Harness, open_harness
from thinkingbox_runners.trial.participants import Participants
from thinkingbox_runners.trial.prepared import PreparedSuite


@dataclass(frozen=True)
class Job:
    task_ref: str
    trial: int
    unjudged: Trial | None = None  # an earlier play that lacks only the judge's answers
    history: History | None = None  # where the trial goes on from
    upcoming: Sequence[str] = ()  # the tasks whose servers are worth starting now


@dataclass(frozen=True)
class JobResult:
    trial: Trial
    fatal: InputError | None = None  # the trial is worth keeping, but the run cannot go on


class TrialRunner(Protocol):
    @property
    def provenance(self) -> dict[Role, Json]:
        """Facts about each role's model that are known only once it runs, such as the revision of its weights."""

    @property
    def loads(self) -> Sequence[ReadLoad]:
        """A function for each model server that we started on this machine, which reads how full it is."""

    @property
    def agent_copies(self) -> int:
        """How many copies of the agent's model the trials are spread over."""

    async def play(self, job: Job, meter: Meter) -> JobResult:
        """Play one trial, asking the `meter` before each request. Raises `OverBudget` if the budget stops the trial."""


class LocalRunner:
    """A `TrialRunner` that plays trials in this process."""

    def __init__(self, harness: Harness) -> None:
        who, most = harness.participants, harness.prepared.options["max_steps"]
        self._access = ModelAccess(who.roles.agent.name, most, who.has_budget) if who.roles.agent else None
        self._deployed = who.agent_file and DeployedAgent(who.agent_file, self._access)
        self.provenance, self.loads = harness.models.provenance, harness.models.loads
        self.agent_copies = harness.models.agent_copies
        self._harness = harness
        self._turnstile = asyncio.Lock()
        self._garbage = Garbage()

    async def aclose(self) -> None:
        if self._deployed:
            self._deployed.close()
        await close_idle_listener()

    async def play(self, job: Job, meter: Meter | None = None) -> JobResult:
        harness = self._harness.through(partial(MeteredModel, meter=meter)) if meter else self._harness
        stops: list[BaseException] = []
        if trial := job.unjudged:
            await harness.judge(trial, lambda _, error: stops.append(error))
        else:
            if job.upcoming:
                harness.prepared.start_ahead(job.upcoming)
            task = harness.prepared.suite.task(job.task_ref)
            agent = partial(self._act, harness, task, job.trial)
            trial = await harness.play(task, job.trial, agent, job.history, lambda _, error: stops.append(error))
            if self._deployed:
                self._deployed.hide_secrets(trial, task)
        self._garbage.add(sum(map(_chars, trial.messages)))
        if not stops:
            return JobResult(trial)
        # A trial that an endpoint stopped before its verdict is not kept, so a wrong key leaves the folder unclaimed.
        stop, has_verdict = stops[0], trial.state_passed is not None
        if isinstance(stop, FatalEnvironmentFailure) or (isinstance(stop, FatalEndpointError) and has_verdict):
            return JobResult(trial, stop)
        raise stop

    async def _act(self, harness: Harness, task: Task, number: int, episode: Episode) -> None:
        participants, prepared = harness.participants, harness.prepared
        relayed = harness.models.agent and episode.usage.watch("agent", harness.models.agent)
        if self._deployed:
            await self._deployed.play(episode, prepared.backend(task), relayed)
        elif function := participants.agent_function:
            await play_own_agent(function, episode, relayed, self._access)
        elif settings := participants.roles.agent:
            model = harness.models.agent or ScriptedModel(settings.name, prepared, task, number)
            seed = model_seed(prepared.options, "agent", task.task_ref, number)
            await play_model(episode.usage.watch("agent", model, seed), episode, self._turnstile)


def _chars(message: Message) -> int:
    return len(message.content) + len(message.reasoning or "") + sum(len(call.arguments) for call in message.tool_calls)


@asynccontextmanager
async def open_local_runner(
    prepared: PreparedSuite, participants: Participants, folder: Path, scratch: Path, on_pushback: Callable[[], None]
) -> AsyncIterator[LocalRunner]:
    """Give a runner whose logs and kept databases go to `folder`, and whose open trials' files go to `scratch`."""
    async with (
        open_harness(prepared, participants, folder, partial(Workspace, scratch), on_pushback) as harness,
        aclosing(LocalRunner(harness)) as runner,
    ):
        yield runner
