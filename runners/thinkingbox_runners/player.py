"""Plays one trial from start to verdict, on this machine."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Role, Trial
from thinkingbox_runners.agent import play_model
from thinkingbox_runners.harness import Harness, OpenTrial, Stage
from thinkingbox_runners.models.base import EndpointError, FatalEndpointError
from thinkingbox_runners.models.connect import Models, open_models
from thinkingbox_runners.models.roles import Roles
from thinkingbox_runners.remedies import ApprovalFunction
from thinkingbox_runners.scripted import play_script

AgentFunction = Callable[[Any], Awaitable[object]]
KeepDb = Literal["none", "failed", "all"]

KEPT_DATABASES = "databases"


@dataclass(frozen=True)
class Cast:
    """Who plays, and how. With the suite and the rules, it is all that a machine needs to play trials."""

    roles: Roles
    agent: AgentFunction | None = None
    approve: ApprovalFunction | None = None
    keep_db: KeepDb = "none"
    preflight: bool = True
    templates_kept: int = 4


@dataclass(frozen=True)
class Job:
    task_ref: str
    trial: int
    unjudged: Trial | None = None  # an earlier play that lacks only the judge's answers


@dataclass(frozen=True)
class Played:
    trial: Trial
    fatal: FatalEndpointError | None = None  # the trial is worth keeping, but the run cannot go on


class Player(Protocol):
    @property
    def provenance(self) -> dict[Role, Json]:
        """What only a running model can tell, such as the revision of its weights."""

    async def play(self, job: Job) -> Played: ...


class LocalPlayer:
    def __init__(self, harness: Harness, cast: Cast, models: Models, folder: Path) -> None:
        self.provenance = models.provenance
        self._harness = harness
        self._cast = cast
        self._model = models.agent
        self._folder = folder
        self._turnstile = asyncio.Lock()

    async def play(self, job: Job) -> Played:
        if job.unjudged:
            return await self._judged(job.unjudged)
        async with self._harness.open(self._harness.stage.suite.task(job.task_ref), job.trial) as opened:
            try:
                await self._act(opened)
                trial = opened.record()
            except EndpointError as error:
                trial = opened.record(error=str(error))
            played = await self._judged(trial)
            keep = self._cast.keep_db
            if opened.sandbox.file and (keep == "all" or (keep == "failed" and not trial.passed)):
                opened.sandbox.file.keep_as = self._folder / KEPT_DATABASES / database_name(trial)
            return played

    async def _act(self, opened: OpenTrial) -> None:
        cast, task = self._cast, opened.task
        if cast.agent:
            from thinkingbox_runners.outside.own_agent import play_own_agent

            opened.meter.note_unknown_cost()
            await play_own_agent(cast.agent, opened.episode)
        elif self._model:
            seed = self._harness.model_seed("agent", task.task_ref, opened.number)
            await play_model(opened.meter.watch("agent", self._model, seed), opened.episode, self._turnstile)
        elif cast.roles.agent:
            script = cast.roles.agent.model.partition("/")[2]
            await play_script(script, opened.episode, task, opened.expected, self._harness.stage.rules, opened.number)

    async def _judged(self, trial: Trial) -> Played:
        try:
            await self._harness.judge(trial)
        except FatalEndpointError as fatal:
            return Played(trial, fatal)
        return Played(trial)


@asynccontextmanager
async def open_local_player(
    stage: Stage, cast: Cast, folder: Path, scratch: Path, on_pushback: Callable[[], None], say: Callable[[str], None]
) -> AsyncIterator[LocalPlayer]:
    """Logs and kept databases go to `folder`."""
    async with open_models(cast.roles, log_folder=folder, on_pushback=on_pushback, say=say) as models:
        if cast.preflight and (models.agent or models.user or models.judge):
            from thinkingbox_runners.models.preflight import preflight

            longest = max(map(stage.briefing, stage.suite.tasks), key=lambda briefing: len(briefing.instructions))
            await preflight(models, cast.roles, system=longest.instructions, tools=longest.tools, say=say)
        with Workspace(scratch) as workspace:
            harness = Harness(
                stage,
                workspace,
                user=models.user,
                judge=models.judge,
                approve=cast.approve,
                templates_kept=cast.templates_kept,
            )
            yield LocalPlayer(harness, cast, models, folder)


def database_name(trial: Trial) -> str:
    """Characters that a file name cannot hold are escaped, so no two tasks share one."""
    name = re.sub(r"[^\w.-]", lambda match: "+" if match[0] == ":" else f"%{ord(match[0]):02X}", trial.task_ref)
    return f"{name}-{trial.trial}.duckdb"
