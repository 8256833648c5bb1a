"""The life of a trial: open, play, grade, judge and close. This is the side of a trial that knows the answers."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from thinkingbox_data.console import say
from thinkingbox_data.domains import BUILT_IN, short_name
from thinkingbox_data.errors import InputError
from thinkingbox_data.sandbox.environment import Environment, EnvironmentFailure, FatalEnvironmentFailure
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.tasks import Task
from thinkingbox_data.trials import ROLES, Role, Trial
from thinkingbox_loaders.files import is_out_of_space
from thinkingbox_loaders.redaction import cause
from thinkingbox_runners.models.base import EndpointError, FatalEndpointError, Model
from thinkingbox_runners.models.connect import Models, open_models
from thinkingbox_runners.models.preflight import preflight
from thinkingbox_runners.options import fault_rates, model_seed, seed_for
from thinkingbox_runners.trial.dispatcher import Faults, ToolDispatcher
from thinkingbox_runners.trial.episode import Episode, History
from thinkingbox_runners.trial.judging.judge import judge_trial
from thinkingbox_runners.trial.participants import Participants
from thinkingbox_runners.trial.prepared import PreparedSuite
from thinkingbox_runners.trial.record import KEPT_DATABASES, database_name, new_trial, write_record
from thinkingbox_runners.trial.remedies import function_approver, model_approver
from thinkingbox_runners.trial.usage import UsageRecorder
from thinkingbox_runners.trial.users import ClosingUser, Nobody, ScriptedUser, SimulatedUser, TerminalUser, User
from thinkingbox_runners.user_code import place_of

Agent = Callable[[Episode], Awaitable[None]]
# A callback for an error that should end the whole run, such as a spent budget or an interrupt. It is given the trial
# that met the error, too.
OnStop = Callable[[Trial, BaseException], None]


class Abandoned(Exception):
    """Raised when the agent drops out in a way that allows no verdict. The trial becomes an error with this message."""


class Halt(Exception):
    """Raised to break off a trial because the whole run is stopping, as when its budget is spent."""


@dataclass
class _SharedWorkspace:
    """One `Workspace` shared by all open trials. The first to hold it makes it, and the last to let go closes it."""

    make: Callable[[], Workspace]
    workspace: Workspace | None = None
    holders: int = 0

    @contextmanager
    def held(self) -> Iterator[Workspace]:
        workspace = self.workspace = self.workspace or self.make()
        self.holders += 1
        try:
            yield workspace
        finally:
            self.holders -= 1
            if not self.holders:
                self.workspace = None
                workspace.close()


@dataclass(frozen=True)
class Harness:
    """Plays trials, each in an environment of its own. `open_harness` makes one."""

    prepared: PreparedSuite
    participants: Participants
    models: Models
    folder: Path | None  # where databases are kept
    workspace: _SharedWorkspace

    async def play(
        self, task: Task, number: int, agent: Agent, history: History | None = None, on_stop: OnStop | None = None
    ) -> Trial:
        """Let an agent play one trial, from the start or on from a `history`, and return the graded trial.

        An exception is not raised, but stored as the trial's error. Only a cancellation is raised, after `on_stop` has
        seen the trial.
        """
        trial, started, environment = new_trial(task, number), time.monotonic(), None
        async with AsyncExitStack() as stack:
            with self._breaking_off(trial, on_stop):
                workspace = stack.enter_context(self.workspace.held())
                environment = await stack.enter_async_context(self.prepared.backend(task).open(task, workspace))
                episode = await stack.enter_async_context(self._episode(task, number, environment, history))
                try:
                    await agent(episode)
                    await environment.wind_down()
                    await episode.catch_up()
                finally:
                    write_record(trial, episode, environment, time.monotonic() - started)
                    trial.counts |= {"needed_tool_left_out": 1} if self.prepared.left_out_tools(task) else {}
                    environment.hide_secrets(trial)
                (await self.prepared.grader(task).grade(trial, environment)).settle(trial)
                environment.hide_secrets(trial)  # a check may quote the database
                await self.judge(trial, on_stop)
            with self._breaking_off(trial, on_stop):
                await self._close(stack, trial, environment)
        return trial

    async def judge(self, trial: Trial, on_stop: OnStop | None = None) -> None:
        """Put a trial's open questions to the judge, once its records are graded, and set its final verdict."""
        try:
            await judge_trial(trial, self.models.judge, self.prepared.suite.prompts, self.prepared.options)
        except FatalEndpointError as fatal:  # the trial already records the error
            if on_stop:
                on_stop(trial, fatal)

    def through(self, wrap: Callable[[Model, Role], Model]) -> Self:
        """Copy this harness with each model wrapped by `wrap`, for example to hold its requests to a budget."""
        old = self.models
        agent, user, judge = (
            it and wrap(it, role) for role, it in zip(ROLES, (old.agent, old.user, old.judge), strict=True)
        )
        return replace(self, models=replace(old, agent=agent, user=user, judge=judge))

    def _episode(self, task: Task, number: int, environment: Environment, history: History | None) -> Episode:
        options, prompt, usage = self.prepared.options, self.prepared.agent_prompt(task), UsageRecorder()

        def recorded(role: Role, model: Model) -> Model:
            return usage.watch(role, model, model_seed(options, role, task.task_ref, number))

        user: User = Nobody()
        if options["play_user"]:
            user = TerminalUser(task.user_context)
        elif (turns := task.turns) is not None:
            user = ScriptedUser(turns)
        elif model := self.models.user:
            user = SimulatedUser(recorded("user", model), self.prepared.suite.prompts, task.user_context, usage.count)
            user = ClosingUser(user) if prompt.closing == "user" else user
        approver = None
        if self.participants.approve:
            approver = function_approver(self.participants.approve)
        elif options["approve"] and self.models.judge:
            approver = model_approver(recorded("judge", self.models.judge))
        faults = Faults(fault_rates(options), seed_for(options, "faults", task.task_ref, number))
        dispatcher = ToolDispatcher(environment, prompt, faults, options["classify_errors"], approver, usage.clock)
        return Episode(prompt, history or History.opening(task.query), dispatcher, user, options, usage)

    async def _close(self, stack: AsyncExitStack, trial: Trial, environment: Environment | None) -> None:
        keep = self.participants.keep_db
        try:
            if environment and self.folder and (keep == "all" or (keep == "failed" and not trial.passed)):
                environment.keep(self.folder / KEPT_DATABASES / database_name(trial, environment.suffix))
            await stack.aclose()
        except FatalEnvironmentFailure:
            raise
        except Exception as error:  # the trial is paid for, and its verdict stands
            say(f"Warning: trial {trial.trial} of {trial.task_ref} is stored, but not its database: {cause(error)}")

    @contextmanager
    def _breaking_off(self, trial: Trial, on_stop: OnStop | None) -> Iterator[None]:
        """Turn an exception into the trial's error. A trial that awaited only the judge keeps its state verdict."""
        try:
            yield
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            trial.error, ends_the_run = self._explain(error, trial)
            trial.status, trial.passed = "error", False
            if trial.state_passed is None:
                trial.finish_reason = "error"
            if ends_the_run and on_stop:
                on_stop(trial, error)
            if isinstance(error, asyncio.CancelledError):
                raise

    def _explain(self, error: BaseException, trial: Trial) -> tuple[str, bool]:
        """Write an error's message, and say whether it ends the run.

        A bug in the user's tool, grader or approver does not end it.
        """
        if isinstance(error, FatalEndpointError | FatalEnvironmentFailure) or is_out_of_space(error):
            return str(error), True
        if isinstance(error, Halt | asyncio.CancelledError):
            return "The trial was interrupted", True
        if isinstance(error, EndpointError | EnvironmentFailure | Abandoned):
            return str(error), False
        place, is_users = place_of(error)
        suite = self.prepared.suite
        is_built_in = short_name(suite.scenarios[suite.task(trial.task_ref).scenario_id].domain) in BUILT_IN
        if not is_users and (is_built_in or isinstance(error, InputError)):
            return f"The harness failed: {cause(error)}", True
        return f"The trial broke off at {place}: {cause(error.with_traceback(None))}", False


@asynccontextmanager
async def open_harness(
    prepared: PreparedSuite,
    participants: Participants,
    folder: Path | None = None,
    workspace: Callable[[], Workspace] = Workspace,
    on_pushback: Callable[[], None] = lambda: None,
    stay_warm: bool = True,
) -> AsyncIterator[Harness]:
    """Start and probe the models, and give the harness that plays with them.

    Logs and kept databases go to `folder`. Without `stay_warm`, no file is held while no trial is open.
    """
    async with open_models(participants.roles, log_folder=folder, on_pushback=on_pushback, say=say) as models:
        if participants.preflight and (models.agent or models.user or models.judge):
            longest = max(
                map(prepared.agent_prompt, prepared.suite.tasks),
                key=lambda agent_prompt: len(agent_prompt.instructions),
            )
            # The user's own agent writes its own requests, so a test request of ours would prove nothing about it.
            probed = replace(models, agent=None) if participants.agent else models
            await preflight(probed, participants.roles, system=longest.instructions, tools=longest.tools, say=say)
        shared = _SharedWorkspace(workspace)
        with shared.held() if stay_warm else nullcontext():
            yield Harness(prepared, participants, models, folder, shared)
