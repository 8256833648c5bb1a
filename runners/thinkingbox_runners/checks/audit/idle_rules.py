"""Compares a task's rules with the rows that it starts from, to find rules that no trial could meet."""

from collections.abc import Callable, Iterator
from functools import cache

from thinkingbox_data.grading.changes import Graded
from thinkingbox_data.grading.documents import value_at
from thinkingbox_data.grading.rules.facts import facts_of
from thinkingbox_data.grading.rules.matchers import Scope, asks_judge, plain_values, ways
from thinkingbox_data.grading.rules.model import Outcome, RowRule, rules_of
from thinkingbox_data.grading.rules.scope import keys_of, times_of
from thinkingbox_data.grading.rules.validation import names_nothing
from thinkingbox_data.sandbox.environment import Records
from thinkingbox_data.tasks import Json, Task
from thinkingbox_runners.checks.audit.findings import Finding
from thinkingbox_runners.trial.prepared import PreparedSuite


def idle_rules(prepared: PreparedSuite, task: Task) -> Iterator[Finding]:
    """A finding for each rule that can never be met. The task is broken if each of its outcomes needs such a rule."""
    rules, backend = rules_of(task), prepared.backend(task)
    facts = facts_of(prepared.suite.scenarios[task.scenario_id], task, backend)
    yield from _numbers_for_text(prepared, task, facts.graded)
    if all(it.kind == "added" for it in rules.row_rules):
        return
    with backend.records(task) as records:
        times = times_of(facts.now)
        start = _Start(records, facts.graded, Scope(keys_of(rules.using("ref"), records, times), times=times))
        problems = [list(_problems(outcome, start)) for outcome in rules.outcomes or ()]
    hopeless = all(any(is_fatal for *_, is_fatal in of_outcome) for of_outcome in problems)
    for rule, problem, is_fatal in (found for of_outcome in problems for found in of_outcome):
        detail = str(prepared.suite.error(task.task_ref, rule.name, problem))
        yield Finding("broken" if hopeless and is_fatal else "idle_rule", task.task_ref, detail)


def _numbers_for_text(prepared: PreparedSuite, task: Task, graded: Graded) -> Iterator[Finding]:
    """Find rules that give a fractional number for a text column. YAML reads 1.10 as a number, which '1.1' meets."""
    for rule in rules_of(task).row_rules:
        for part, name, matcher in rule.matchers():
            number = next((it for it in plain_values(matcher) if isinstance(it, float)), None)
            if number is not None and graded.type_of(rule.table, name).holds == "text":
                problem = (
                    f"The column holds text, and any spelling of the number {number} will do. For one, use quotes."
                )
                detail = str(prepared.suite.error(task.task_ref, f"{rule.name}.{part}.{name}", problem))
                yield Finding("loose_rule", task.task_ref, detail)


class _Start:
    """The rows that a task starts from."""

    def __init__(self, records: Records, graded: Graded, scope: Scope) -> None:
        self.rows: Callable[[str], list[Json] | None] = cache(
            lambda it: records.rows(it) if it in records.tables else None
        )
        self._graded, self._scope = graded, scope

    def meets(self, table: str, row: Json, columns: Json) -> bool:
        return all(
            ways(matcher, value_at(row, name), self._graded.type_of(table, name), self._scope)
            for name, matcher in columns.items()
        )


def _problems(outcome: Outcome, start: _Start) -> Iterator[tuple[RowRule, str, bool]]:
    """Yield each rule that cannot be met, with the reason and whether it makes the whole outcome impossible."""
    claimed: dict[int, RowRule] = {}
    for rule in outcome.rules:
        if rule.kind == "added" or (table := start.rows(rule.table)) is None:
            continue
        found = [row for row in table if start.meets(rule.table, row, rule.where)]
        needed = bool(rule.least) and not rule.optional
        if len(found) < max(rule.least, 1):
            problem = f"{rule.table} starts with {len(found) or 'no'} such row{'s' * (len(found) > 1)}"
            yield rule, f"It can never be met: {problem}, and the rule is that {rule}.", needed
        elif rule.most != 0 and _holds_already(rule, found, start):
            fixed = not any(isinstance(matcher, dict | list) for matcher in rule.values.values())
            advice = (
                "Start from other values, or take the rule out." if fixed else "If that is right, add optional: true."
            )
            problem = "Doing nothing leaves these values, but the rule is met only by a change"
            if fixed or needed:
                yield rule, f"{problem}. {advice}", fixed and needed
        elif needed and len(found) == 1 and (other := claimed.setdefault(id(found[0]), rule)) is not rule:
            yield rule, f"It needs the same row as {other.name}, and a row goes to one rule. Join the two.", True


def _holds_already(rule: RowRule, rows: list[Json], start: _Start) -> bool:
    telling = {column: matcher for column, matcher in rule.values.items() if matcher != {"any": True}}
    if len(telling) < len(rule.values) or any(map(asks_judge, telling.values())):
        return False
    return rule.kind == "changed" and all(start.meets(rule.table, row, telling) for row in rows)


def idle_ignores(prepared: PreparedSuite, task: Task) -> Iterator[Finding]:
    """A finding for each entry of the scenario's `ignore` that matches nothing. It is reported with this task."""
    scenario = prepared.suite.scenarios[task.scenario_id]
    if scenario.ignore and (tables := facts_of(scenario, task, prepared.backend(task)).tables):
        for number, pattern in enumerate(scenario.ignore, start=1):
            if problem := names_nothing(pattern, tables):
                detail = str(prepared.suite.error(task.scenario_id, f"ignore[{number}]", problem))
                yield Finding("idle_rule", task.task_ref, detail)
