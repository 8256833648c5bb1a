"""`tb.Env` and `tb.AsyncEnv`: episodes that a trainer drives, one step at a time, in its own process."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from random import Random
from typing import Any, Self, TypeVar, Unpack

from anyio.from_thread import BlockingPortal, start_blocking_portal

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.tasks import Json, Suite, Task
from thinkingbox_data.trials import Message, Trial
from thinkingbox_loaders.suites import load_suite, suite_of
from thinkingbox_runners.agents.driver import EpisodeDriver
from thinkingbox_runners.campaign.selection import select
from thinkingbox_runners.models.keywords import ModelKeywords
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.options import TrialOptions, checked, refuse_unknown, trial_options
from thinkingbox_runners.runtime import cancel_all
from thinkingbox_runners.trial.episode import Episode
from thinkingbox_runners.trial.harness import Harness, open_harness
from thinkingbox_runners.trial.participants import Participants
from thinkingbox_runners.trial.prepared import PreparedSuite
from thinkingbox_runners.trial.readiness import require_models

Tasks = Iterable[Mapping[str, Any]] | str | Path
T = TypeVar("T")


class EnvKeywords(TrialOptions, ModelKeywords, total=False):
    """The keywords of `tb.run` that an environment has a use for."""

    split: str | None
    domain: Sequence[str]
    task_refs: Sequence[str] | None
    limit: int | None
    judge_model: str | ModelSettings | None
    base_url: str | None
    config: str | Path | None
    allow_code: bool


class _Episodes:
    """Opens episodes. An environment shares it with those that are spawned from it."""

    def __init__(self, dataset: Tasks, user_model: str | ModelSettings | None, keywords: EnvKeywords) -> None:
        refuse_unknown(keywords, EnvKeywords)
        options = checked({"user_model": user_model, **keywords}, has_agent=True, keywords=EnvKeywords)
        self._participants = replace(Participants.of(options, has_agent=True), preflight=False)
        drawn, held_out = _load(dataset, options["split"])
        seed = options["seed"] or 0
        self.tasks = select(drawn.tasks, options["domain"], options["task_refs"], options["limit"], seed)
        suite = drawn.with_tasks([*self.tasks, *held_out])
        require_models(suite, self._participants.roles)
        self.prepared = PreparedSuite(suite, trial_options(options), options["allow_code"])
        random = Random(seed)
        self._order: Iterator[Task] = chain.from_iterable(random.sample(self.tasks, len(self.tasks)) for _ in count())
        self._numbers: Counter[str] = Counter()
        self._errors_told: set[str] = set()
        self._harness: Harness | None = None
        self._open: set[asyncio.Task[Trial]] = set()

    async def enter(self, stack: AsyncExitStack) -> None:
        stack.enter_context(self.prepared).check(sound=set(self.prepared.suite.tasks))  # each is tried at its reset
        harness = open_harness(self.prepared, self._participants, workspace=partial(Workspace, in_memory=True))
        self._harness = await stack.enter_async_context(harness)
        stack.callback(setattr, self, "_harness", None)
        stack.push_async_callback(cancel_all, self._open)

    async def open(self, task_ref: str | None, over: asyncio.Event) -> tuple[EpisodeDriver, asyncio.Task[Trial]]:
        """Open an episode. Returns its driver, and an asyncio task that grades the trial once `over` is set."""
        if self._harness is None:
            raise InputError("The environment is not open. Use it in a `with` block.")
        task = next(self._order) if task_ref is None else self.prepared.suite.task(task_ref)
        self.prepared.grader(task)
        opened: asyncio.Future[EpisodeDriver] = asyncio.get_running_loop().create_future()
        self._open.add(graded := asyncio.create_task(self._hold(self._harness, task, opened, over)))
        graded.add_done_callback(self._open.discard)
        either: list[asyncio.Future[Any]] = [opened, graded]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not opened.done():
            raise InputError(f"No episode of {task.task_ref} could be opened. {graded.result().error}")
        return opened.result(), graded

    async def _hold(
        self, harness: Harness, task: Task, opened: asyncio.Future[EpisodeDriver], over: asyncio.Event
    ) -> Trial:
        number = self._numbers[task.task_ref]
        self._numbers[task.task_ref] += 1

        async def trainer(episode: Episode) -> None:
            async with EpisodeDriver(episode) as driver:
                opened.set_result(driver)
                await over.wait()

        trial = await harness.play(task, number, trainer)
        if trial.status == "error" and str(trial.error) not in self._errors_told:
            self._errors_told.add(str(trial.error))
            say(f"Warning: an episode of {task.task_ref} has no reward. {trial.error}")
        return trial


def _load(dataset: Tasks, split: str | None) -> tuple[Suite, Sequence[Task]]:
    """Load the tasks to draw from, and others that can be played only by name.

    With no `split`, a dataset's train split is drawn from if it has one, and its test split is played only by name.
    """
    if not isinstance(dataset, str | Path):
        suite, rows = suite_of(dataset, None, split)
        return suite.with_tasks(rows), ()
    usual = load_suite(dataset, split)
    if split is None:
        with suppress(InputError):
            train = load_suite(dataset, "train")
            known = {task.task_ref for task in train.tasks}
            return train, [task for task in usual.tasks if task.task_ref not in known]
    return usual, ()


class _View:
    """What both kinds of environment show of their episode."""

    _episodes: _Episodes
    _driver: EpisodeDriver | None = None
    trial: Trial | None = None  # the episode's record, with its verdict, once it has ended

    @property
    def suite(self) -> Suite:
        """The tasks that `reset()` draws from."""
        return self._episodes.prepared.suite.with_tasks(self._episodes.tasks)

    @property
    def instructions(self) -> str:
        """The system prompt, with the policy."""
        return self._started.episode.agent_prompt.instructions

    @property
    def request(self) -> str:
        """The user's first message."""
        return self._started.episode.messages[0].content

    @property
    def tools(self) -> list[Json]:
        """Each tool's `name`, `description` and `input_schema`."""
        specs = self._started.episode.agent_prompt.tools
        return [spec.model_dump(include={"name", "description", "input_schema"}) for spec in specs]

    @property
    def ended(self) -> bool:
        return self.trial is not None

    @property
    def reward(self) -> float | None:
        """1.0 for a pass and 0.0 for a failure. None until the end, and where an outage left no verdict."""
        return float(self.trial.passed) if self.trial and self.trial.status == "graded" else None

    @property
    def _started(self) -> EpisodeDriver:
        if self._driver is None:
            raise InputError("No episode has begun. Call reset() first.")
        return self._driver


class AsyncEnv(_View):
    """The async twin of `Env`: use it with `async with`, and await its methods."""

    def __init__(
        self, dataset: Tasks = "practice", user_model: str | ModelSettings | None = None, **options: Unpack[EnvKeywords]
    ) -> None:
        self._episodes = _Episodes(dataset, user_model, options)
        self._graded: asyncio.Task[Trial] | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await self._episodes.enter(stack)
            self._exits = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._exits.aclose()

    def spawn(self) -> Self:
        """Make another environment, to play an episode beside this one.

        It shares this one's tasks and models, and closes with it.
        """
        other = copy(self)
        other._driver = other._graded = other.trial = None
        return other

    async def reset(self, task_ref: str | None = None) -> str:
        """Begin an episode on fresh records, and return the request. With no name, tasks come in a seeded order."""
        over = asyncio.Event()
        driver, graded = await self._episodes.open(task_ref, over)
        await cancel_all([self._graded] if self._graded else [])
        self._driver, self._graded, self._over, self.trial = driver, graded, over, None
        return self.request

    async def call_tool(self, name: str, arguments: Json | str | None = None) -> str:
        """Call a tool, and return its answer as JSON text, which has an `error` if the call failed."""
        call = await self._started.call(name, {} if arguments is None else arguments)
        await self._grade_if_over()
        return call.answer

    async def say(self, text: str) -> str | None:
        """Speak to the user. Returns the reply, or None where the episode has ended."""
        reply = await self._started.say(text)
        await self._grade_if_over()
        return reply

    async def step(self, text: str, calls: Sequence[tuple[str, Json | str]] = ()) -> list[Message]:
        """Take a model's whole reply, with each call's name and arguments. Returns the messages that answer it."""
        requests = [self._started.request(name, arguments) for name, arguments in calls]
        answers = await self._started.step(Message(role="assistant", content=text, tool_calls=requests))
        await self._grade_if_over()
        return answers or []

    async def finish(self) -> float | None:
        """End the episode where it stands, as when the model runs out of tokens, and return the reward."""
        self._started.episode.finish()
        await self._grade_if_over()
        return self.reward

    async def _grade_if_over(self) -> None:
        if self._graded and self._started.episode.finish_reason:
            self._over.set()
            self.trial = await asyncio.shield(self._graded)


class Env(_View):
    """An environment for a trainer, which plays one episode at a time with the rules and the verdict of `tb.run`.

    Use it in a `with` block. `dataset` is a name, a folder or task rows. Without a `user_model` or scripted turns,
    nobody answers the agent, so even a message that does not close ends the episode.
    """

    def __init__(
        self, dataset: Tasks = "practice", user_model: str | ModelSettings | None = None, **options: Unpack[EnvKeywords]
    ) -> None:
        self._twin = AsyncEnv(dataset, user_model, **options)
        self._episodes = self._twin._episodes
        self._portal: BlockingPortal | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(portal.wrap_async_context_manager(self._twin))
            self._portal, self._exits = portal, stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._portal = None
        self._exits.close()

    def reset(self, task_ref: str | None = None) -> str:
        """Begin an episode on fresh records, and return the request. With no name, tasks come in a seeded order."""
        return self.run(lambda twin: twin.reset(task_ref))

    def call_tool(self, name: str, arguments: Json | str | None = None) -> str:
        """Call a tool, and return its answer as JSON text, which has an `error` if the call failed."""
        return self.run(lambda twin: twin.call_tool(name, arguments))

    def say(self, text: str) -> str | None:
        """Speak to the user. Returns the reply, or None where the episode has ended."""
        return self.run(lambda twin: twin.say(text))

    def step(self, text: str, calls: Sequence[tuple[str, Json | str]] = ()) -> list[Message]:
        """Take a model's whole reply, with each call's name and arguments. Returns the messages that answer it."""
        return self.run(lambda twin: twin.step(text, calls))

    def finish(self) -> float | None:
        """End the episode where it stands, as when the model runs out of tokens, and return the reward."""
        return self.run(AsyncEnv.finish)

    def run(self, function: Callable[[AsyncEnv], Awaitable[T]]) -> T:
        """Await a function of this environment's async twin, as for playing spawned episodes side by side."""
        if self._portal is None:
            raise InputError("The environment is not open. Use it in a `with` block.")
        try:
            return self._portal.call(function, self._twin)
        finally:
            self._driver, self.trial = self._twin._driver, self._twin.trial
