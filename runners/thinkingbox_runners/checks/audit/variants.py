"""Plays a task's expected calls with one thing changed, and notes where the verdict does not follow."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from itertools import combinations

from thinkingbox_data.errors import InputError
from thinkingbox_data.grading.changes import Change, Graded, Names
from thinkingbox_data.grading.grader import Verdict
from thinkingbox_data.grading.near_miss import NewId, Renaming
from thinkingbox_data.grading.rules import rules_of
from thinkingbox_data.grading.rules.expected_calls import require_as_expected, require_known_tools
from thinkingbox_data.grading.rules.generated import PlayedCalls
from thinkingbox_data.grading.rules.scope import calls_to_make
from thinkingbox_data.grading.signatures import describe
from thinkingbox_data.sandbox.environment import (
    DomainEnvironment,
    Environment,
    EnvironmentFailure,
    last_changes,
    of_call,
)
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.sandbox.rows import Generated, marked
from thinkingbox_data.sandbox.sandbox import Sandbox
from thinkingbox_data.systems.blind_spots import tools_by_effect
from thinkingbox_data.tasks import Task
from thinkingbox_data.trials import Effect, Message, Trial
from thinkingbox_runners.checks.audit.findings import Finding, Kind
from thinkingbox_runners.trial.prepared import PreparedSuite


class Variants:
    """Plays the variants of one task. A call is known by its index among the expected ones."""

    def __init__(self, prepared: PreparedSuite, task: Task, workspace: Workspace, tally: Counter[str]) -> None:
        self._prepared = prepared
        self._task = task
        self._workspace = workspace
        self._tally = tally
        self._backend = prepared.backend(task)
        self._sandbox = prepared.expected(task)
        self._rules = rules_of(task)
        self._graded = Graded(Names(prepared.suite.scenarios[task.scenario_id].ignore, self._backend.tables(task)), {})
        self._calls = calls_to_make(task, self._backend)
        self._effects: list[list[Effect]] = []
        self._played: dict[tuple[tuple[int, ...], bool], tuple[PlayedCalls, Verdict]] = {}
        self._writes: list[int] = []
        self._all: list[int] = []  # those that a variant is made from
        self._found: list[Finding] = []

    async def findings(self) -> list[Finding]:
        """Play the variants, and return what they show. Raises `InputError` for a broken task."""
        try:
            _, idle = await self._variant([])
        except EnvironmentFailure as failure:
            raise InputError(f"a trial that does nothing is an error. {failure}") from failure
        if not idle.diff:
            only = "only its rubrics can fail it" if self._task.rubrics else "it has no rubrics either"
            self._note("passes_doing_nothing", f"the start state passes, and {only}")
        if not self._calls:
            return self._found
        await self._learn()
        if await self._calls_pass():
            # Rules that allow more or fewer rows do so on purpose.
            rules, row_rules = self._rules, self._rules.row_rules
            if len(rules.outcomes or ()) < 2 and not any(it.optional or it.least != it.most for it in row_rules):
                await self._drop_writes()
                await self._repeat_writes()
            if rules.grades_by_calls:
                await self._reorder_writes()
        return self._found

    def tools_by_effect(self) -> dict[str, bool]:
        """For each tool that the expected calls use on a team's own system, whether it changed a row."""
        played = None if self._sandbox else self._played.get((tuple(range(len(self._calls))), False))
        return tools_by_effect(played[0].calls, played[0].effects, self._backend.annotations) if played else {}

    async def _learn(self) -> None:
        sandbox, everything = self._sandbox, range(len(self._calls))
        self._backend.announce_repeats()
        try:
            require_known_tools(self._backend, self._task)
            played = sandbox or require_as_expected((await self._variant(everything))[0], self._calls)
        except InputError as error:
            raise self._prepared.suite.error(self._task.task_ref, "expected_calls", error) from error
        self._effects = [_effects_of(played.effects, index) for index in everything]
        for index, call in enumerate(self._calls):
            # A tool that takes an `action` both reads and writes, so only a call's effects can tell.
            always = sandbox and sandbox.world.tools[call.tool].writes and "action" not in call.arguments
            if (always and not call.fails) or self._not_ignored(self._effects[index]):
                self._writes.append(index)
        reads_calls = self._rules.must_call or self._rules.calls or self._rules.check
        self._all = self._writes if sandbox and not reads_calls else list(everything)

    async def _calls_pass(self) -> bool:
        if self._sandbox and self._task.rules_json == "{}" and not self._task.check:
            return True
        if not (diff := (await self._variant(self._all))[1].diff):
            return True
        if diff[0].rule == "check":  # it may be asking about a conversation, which calls alone do not have
            self._note("calls_fail_check", describe(diff[0]))
            return False
        diff = (await self._variant(range(len(self._calls))))[1].diff or diff  # for the calls' true numbers
        problem = f"These calls do not meet the task's rules. {describe(diff[0])}"
        raise self._prepared.suite.error(self._task.task_ref, "expected_calls", problem)

    async def _drop_writes(self) -> None:
        for index in self._writes:
            self._tally["dropped"] += 1
            if not (await self._variant([other for other in self._all if other != index]))[1].diff:
                why = "no graded trace of it is left" if self._effects[index] else "it changes no row"
                self._note("dropped_write", f"{self._named(index)} can be left out: {why}", index)

    async def _repeat_writes(self) -> None:
        for index in self._writes:
            self._tally["repeated"] += 1
            place = self._all.index(index)
            played, verdict = await self._variant([*self._all[: place + 1], *self._all[place:]])
            if not (again := self._not_ignored(_effects_of(played.effects, place + 1))):
                self._tally["harmless_repeats"] += 1
            elif not verdict.diff:
                detail = f"{self._named(index)} can be made twice, though that changes {again[0].table} again"
                self._note("repeated_write", detail, index)

    async def _reorder_writes(self) -> None:
        """Find the orders of writes that fail, by moving each write ahead of each earlier one in turn."""
        for (first, earlier), (second, later) in combinations(enumerate(self._writes), 2):
            self._tally["reordered"] += 1
            place = self._all.index(earlier)
            order = [*self._all[:place], later, *(index for index in self._all[place:] if index != later)]
            played, verdict = await self._variant(order, follow_ids=True)
            refused = any(it.failed != self._calls[index].fails for it, index in zip(played.calls, order, strict=True))
            if refused or not (diff := [it for it in verdict.diff if it.table]):
                continue
            swap = f"{self._named(later)} before {self._named(earlier)}"
            if verdict.near_miss:
                tables = ", ".join(dict.fromkeys(difference.table for difference in diff))
                self._note("order_sensitive", f"{swap} fails, in {tables}", earlier, later)
            elif second == first + 1 and self._calls[earlier].tool == self._calls[later].tool:
                what = describe(diff[0].model_copy(update={"call": None, "expected_tool": None}))
                self._note("order_dependent", f"{swap}: {what}", earlier, later)

    async def _variant(self, order: Sequence[int], follow_ids: bool = False) -> tuple[PlayedCalls, Verdict]:
        if (key := (tuple(order), follow_ids)) not in self._played:
            self._played[key] = await self._make_calls(order, follow_ids)
        return self._played[key]

    async def _make_calls(self, order: Sequence[int], follow_ids: bool) -> tuple[PlayedCalls, Verdict]:
        """Make the expected calls in this order, and grade them.

        With `follow_ids`, a generated id in a call's arguments is replaced with the one that this play generated.
        """
        task, names = self._task, dict[NewId, str]()
        trial = Trial(task_ref=task.task_ref, trial=0, domain=task.domain, finish_reason="done", metadata=task.metadata)
        trial.messages.append(Message(role="user", content=task.query))
        async with self._open() as environment:
            for place, index in enumerate(order):
                call, effects = self._calls[index], self._effects[index] if follow_ids else []
                arguments = call.arguments
                if self._sandbox and any(old != new for (_, old), new in names.items()):
                    changed = {effect.table for effect in effects if effect.before}
                    arguments = Renaming(self._sandbox.start, names).applied(arguments, own_tables=changed)
                trial.calls.append(await environment.call(call.tool, arguments))
                made = of_call(place, await environment.changes())
                trial.effects.extend(made)
                if follow_ids:
                    names |= {old: new for old, (_, new) in zip(self._ids(effects), self._ids(made), strict=False)}
            trial.effects.extend(of_call(len(order) - 1, await last_changes(environment)) if order else ())
            return PlayedCalls(trial.calls, trial.effects), await self._prepared.grader(task).grade(trial, environment)

    def _open(self) -> AbstractAsyncContextManager[Environment]:
        if self._sandbox:
            return nullcontext(DomainEnvironment(Sandbox(self._sandbox.world, self._sandbox.start)))
        return self._backend.open(self._task, self._workspace)

    def _not_ignored(self, effects: Sequence[Effect]) -> list[Effect]:
        return [it for it in effects if not self._graded.ignored.patterns or self._graded.matters(Change([it]))]

    def _ids(self, effects: Sequence[Effect]) -> list[NewId]:
        return [
            (effect.table, str(effect.after[column]))
            for effect in effects
            if self._sandbox and effect.after and not effect.before
            for column in sorted(marked(self._sandbox.world.domain.tables[effect.table], Generated))
        ]

    def _named(self, index: int) -> str:
        return f"call {index + 1} ({self._calls[index].tool})"

    def _note(self, kind: Kind, detail: str, *indexes: int) -> None:
        self._found.append(Finding(kind, self._task.task_ref, detail, tuple(index + 1 for index in indexes)))


def _effects_of(effects: Sequence[Effect], call: int) -> list[Effect]:
    return [effect for effect in effects if effect.call == call]
