"""Grades a trial by the row changes that the task's expected calls make, on any backend."""

import asyncio
import json
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from thinkingbox_data.errors import InputError, unknown
from thinkingbox_data.grading.changes import Change, net_changes
from thinkingbox_data.grading.documents import dotted, unpacked, value_at, without
from thinkingbox_data.grading.grader import Verdict
from thinkingbox_data.grading.near_miss import Record, same_but_for_ids
from thinkingbox_data.grading.rules.facts import TaskFacts, facts_of
from thinkingbox_data.grading.rules.from_changes import RuleWriter
from thinkingbox_data.grading.rules.generated import MadeUp, PlayedCalls, made_up
from thinkingbox_data.grading.rules.matchers import Scope
from thinkingbox_data.grading.rules.model import Outcome, RowRule
from thinkingbox_data.grading.rules.rows import difference_in, grade_rows
from thinkingbox_data.grading.rules.scope import calls_to_make, dated, times_of
from thinkingbox_data.grading.values import meaning
from thinkingbox_data.grading.verdict import unexpected_answer
from thinkingbox_data.sandbox.environment import Environment, EnvironmentFailure, last_changes, of_call, replay_calls
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.seams import Backend
from thinkingbox_data.tasks import Compare, ExpectedCall, Scenario, Task
from thinkingbox_data.trials import Difference, Effect, Trial

_NAME = "expected_calls"


def require_known_tools(backend: Backend, task: Task) -> None:
    tools = [tool.name for tool in backend.tools]
    for number, call in enumerate(task.expected_calls, start=1):
        if call.tool not in tools:
            raise InputError(f"expected call {number} fails: {unknown('tool', call.tool, tools)}")


def require_as_expected(played: PlayedCalls, calls: Sequence[ExpectedCall]) -> PlayedCalls:
    for number, (expected, made) in enumerate(zip(calls, played.calls, strict=True), start=1):
        if problem := unexpected_answer(number, expected, made):
            raise InputError(problem)
    return played


async def make_calls(environment: Environment, calls: Iterable[ExpectedCall]) -> PlayedCalls:
    made, effects = [], list[Effect]()
    for number, call in enumerate(calls):
        made.append(await environment.call(call.tool, call.arguments))
        effects += of_call(number, await environment.changes())
    effects += of_call(len(made) - 1, await last_changes(environment)) if made else []
    return PlayedCalls(made, effects)


def calls_grader(scenario: Scenario, task: Task, backend: Backend) -> "CallsGrader":
    """Build the grader for a task's expected calls.

    The calls are played twice, to find the values that differ each time and that no trial could repeat.
    """

    async def twice() -> tuple[PlayedCalls, list[Effect]]:
        with Workspace() as workspace:
            async with backend.open(task, workspace) as environment:
                played = require_as_expected(await make_calls(environment, calls), calls)
            if not played.effects:
                return played, []
            async with backend.open(task, workspace) as environment:
                return played, (await replay_calls(environment, played.calls, played.effects)).made

    facts, played, again = facts_of(scenario, task, backend), PlayedCalls([], []), list[Effect]()
    try:
        if calls := calls_to_make(task, backend):
            with ThreadPoolExecutor(1) as thread:  # the caller's thread may already be running an event loop
                played, again = thread.submit(lambda: asyncio.run(twice())).result()
    except EnvironmentFailure as failure:
        raise InputError(str(failure)) from failure
    found, by_value = made_up(played, facts, again), scenario.compare == "by_value"
    unrepeatable = {f"{it.table}.{column}" for it, column in found.unrepeatable if facts.graded.counts_part(it, column)}
    if unrepeatable and not by_value:
        raise InputError(
            f"These calls put a random value or the time of day in {', '.join(sorted(unrepeatable))}, so no trial "
            "could leave exactly the same. Add `compare: by_value` to the scenario, or list that under its `ignore`."
        )
    return CallsGrader(played, found, facts, by_value)


@dataclass(frozen=True)
class CallsGrader:
    """Passes a trial that makes the same row changes as the expected calls.

    With `by_value`, generated ids may differ, provided that every reference to one points at the same row.
    """

    expected: PlayedCalls
    made_up: MadeUp
    facts: TaskFacts
    by_value: bool

    async def grade(self, trial: Trial, environment: Environment) -> Verdict:
        if self.made_up.days and self.by_value:
            trial = dated(trial)
        scope = Scope(times=times_of(self.facts.now, trial))
        if self.by_value:
            return Verdict(self._by_value(trial.effects, scope), graded_at=trial.graded_at)
        diff = self._by_rules(trial.effects, "exact", scope)
        return Verdict(diff, near_miss=bool(diff) and not self._by_value(trial.effects, scope))

    def _by_value(self, effects: Sequence[Effect], scope: Scope) -> list[Difference]:
        graded, references = self.facts.graded, self.made_up.references
        places = sorted({(it.table, name) for it, name in references if graded.counts_part(it, name)})
        if (diff := self._by_rules(effects, "by_value", scope)) or not places:
            return diff
        changes = net_changes(effects)
        got, wanted = self._records(changes), self._records(self.made_up.changes)
        drawn = {(change.table, name) for change, name in self.made_up.ids & self.made_up.unrepeatable}
        random = {
            (it.table, new) for it in got + wanted for name, new in it.generated.items() if (it.table, name) in drawn
        }
        if same_but_for_ids(got, wanted, partial(self.facts.renamer, random=random), meaning):
            return []
        suspects = [(change, name) for change in changes for table, name in places if change.table == table]
        names = ", ".join(f"{change.name}.{name}" for change, name in suspects)
        change, name = suspects[0]
        reason = f"{_NAME}: a reference to a new row is not the expected one, in {names}"
        return [difference_in("wrong_value", _NAME, change, name, value_at(change.row, name), None, reason)]

    def _by_rules(self, effects: Sequence[Effect], compare: Compare, scope: Scope) -> list[Difference]:
        rules, tools, writer = [], {}, RuleWriter(self.made_up, self.facts, compare)
        for change in filter(self.facts.graded.matters, self.made_up.changes):
            name, rule = f"{_NAME}[{change.writer() + 1}]", writer.rule(change)
            rules.append(RowRule(name, change.kind, change.table, rule.get("where", {}), rule.get("values", {})))
            tools[name] = self.expected.calls[change.writer()].tool
        diff = grade_rows([Outcome(_NAME, tuple(rules))], effects, self.facts.graded, scope).diff
        return [it.model_copy(update={"expected_tool": tools.get(it.rule or "")}) for it in diff]

    def _records(self, changes: Sequence[Change]) -> list[Record]:
        """Turn changes into records for `same_but_for_ids`, with ids set apart and other varying values dropped."""
        found, graded = self.made_up, self.facts.graded
        ids = {(change.table, name) for change, name in found.ids}
        loose = ids | {
            (it.table, name)
            for it, name in {*found.filled_in, *found.unrepeatable, *found.days, *found.texts} - found.references
        }

        def steady(change: Change, column: str) -> Any:
            value = unpacked(graded.ignored.rest_of(change.table, column, change.row))
            return without(value, lambda path: (change.table, dotted(column, path)) in loose)

        records, writer = [], RuleWriter(found, self.facts, "exact")
        for change in filter(graded.matters, changes):
            new = change.before is None
            own = {name: str(value_at(change.row, name)) for table, name in ids if new and table == change.table}
            columns = [it for it in graded.columns(change) if (change.table, it) not in loose]
            record = Record(change.table, None, own, {column: steady(change, column) for column in columns})
            records.append(record if new else replace(record, old_key=(change.kind, json.dumps(writer.where(change)))))
        return records
