"""Why trials fail: one task's trials grouped by end state, and the fields and tools that cost a run the most."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from thinkingbox_data.grading.causes import causes
from thinkingbox_data.grading.signatures import short_table_name
from thinkingbox_data.runs import Results
from thinkingbox_data.tasks import Json, match_task_ref
from thinkingbox_data.trials import Call, Difference, Effect
from thinkingbox_metrics import phrases
from thinkingbox_metrics.scores import Outcomes
from thinkingbox_metrics.short_names import field_names

COLUMNS = ("task_ref", "trial", "status", "passed", "diff_json", "calls_json", "rubrics_json")
_HOW_TO_READ = (
    "A tool is listed if it wrote something wrong, or was needed for a write that is missing, even if it was never "
    "called. Sole cause: the trials in which no other field, or no other tool, had a part."
)

_SHOWN = 3
_MAX_VALUE = 60


@dataclass
class EndState:
    """Trials of one task that ended alike."""

    passed: bool
    otherwise: str  # what to say where the database is not at fault
    diff: list[Difference]
    trials: list[int] = field(default_factory=list)
    writers: list[set[int]] = field(default_factory=list)  # for each difference, the calls that wrote it

    @property
    def text(self) -> str:
        if not self.diff:
            return self.otherwise
        # Fields of one row that one call wrote are one mistake.
        mistakes: dict[tuple[str, str], list[Difference]] = defaultdict(list)
        for difference, calls in zip(self.diff, self.writers, strict=True):
            mistakes[_written_by(calls), repr((difference.table, difference.key))].append(difference)
        # What was written wrongly says more than the omissions that follow from it.
        ordered = sorted(mistakes.items(), key=lambda mistake: not mistake[0][0])
        parts = [describe(*differences) + written_by for (written_by, _), differences in ordered[:_SHOWN]]
        return "; ".join(parts + _and_more(len(ordered)))


@dataclass
class Culprit:
    """A field or a tool, and the failed trials that it had a part in."""

    name: str
    trials: int = 0
    alone: int = 0  # trials in which it was the only one at fault
    tasks: set[str] = field(default_factory=set)

    def to_dict(self) -> Json:
        return {"name": self.name, "trials": self.trials, "alone": self.alone, "tasks": len(self.tasks)}


class Diagnosis:
    """Finds the fields and tools behind a run's failures, from its rows (`COLUMNS`). More can be added one by one.

    Only each task's `first` trials count towards the rankings.
    """

    def __init__(self, rows: Iterable[Json] = (), first: int | None = None) -> None:
        self._first = first
        self._states: dict[str, dict[str, EndState]] = defaultdict(dict)
        self._culprits: dict[str, dict[str, Culprit]] = {"field": {}, "tool": {}}
        for row in rows:
            self.add(row)

    def add(self, row: Json) -> dict[str, set[str]]:
        """Count a trial, and return the fields and tools that are to blame for it."""
        failed = not row["passed"] and row["status"] != "error"
        diff = [Difference.model_validate(item) for item in json.loads(row["diff_json"] or "[]")] if failed else []
        calls_made = [Call.model_validate(call) for call in json.loads(row["calls_json"] or "[]")] if diff else []
        diff = sorted(causes(diff, calls_made), key=_identity)
        otherwise = _plain_ending(row)
        state = self._states[row["task_ref"]].setdefault(
            "\n".join(map(_identity, diff)) or otherwise,
            EndState(bool(row["passed"]), otherwise, diff, writers=[set() for _ in diff]),
        )
        state.trials.append(row["trial"])
        for calls, difference in zip(state.writers, diff, strict=True):
            if difference.call is not None and difference.kind != "unmet_rule":  # whose reason names the call
                calls.add(difference.call)
        if not diff or (self._first and row["trial"] >= self._first):
            return {}
        blamed = {"field": set(map(_field_name, diff)), "tool": set(_tools_at_fault(diff, calls_made))}
        for kind, names in blamed.items():
            for name in names:
                culprit = self._culprits[kind].setdefault(name, Culprit(name))
                culprit.trials += 1
                culprit.alone += len(names) == 1
                culprit.tasks.add(row["task_ref"])
        return blamed

    def end_states(self, task_ref: str) -> list[EndState]:
        """List the ways in which a task's trials ended: passes first, and then the commonest."""
        return sorted(self._states[task_ref].values(), key=lambda state: (not state.passed, -len(state.trials)))

    def ranking(self, kind: str) -> list[Culprit]:
        """The culprits of one kind, "field" or "tool", under their short names and with the costliest first."""
        names = self.short_names(kind)
        culprits = [replace(culprit, name=names[name]) for name, culprit in self._culprits[kind].items()]
        return sorted(culprits, key=lambda culprit: (-culprit.trials, -culprit.alone, culprit.name))

    def short_names(self, kind: str) -> dict[str, str]:
        """What to call each of the names that `add` has returned."""
        names = self._culprits[kind]
        return field_names(names) if kind == "field" else {name: name for name in names}


def task_breakdown(run: Results, task_ref: str) -> str:
    """A task's trials, grouped by how they ended."""
    refs = dict.fromkeys([*run.info.task_refs, *(row["task_ref"] for row in run.rows(["task_ref"]))])
    task_ref = match_task_ref(task_ref, refs)
    return _breakdown_text(task_ref, Diagnosis(run.rows(COLUMNS, task_ref)).end_states(task_ref))


def why_data(run: Results) -> Json:
    """The whole of both rankings, and the end states of every flaky task."""
    outcomes = Outcomes(run)
    diagnosis = Diagnosis(run.rows(COLUMNS), outcomes.first)
    rankings = {f"{kind}s": [item.to_dict() for item in diagnosis.ranking(kind)] for kind in ("field", "tool")}
    flaky = {
        ref: [{"ending": state.text, "trials": state.trials} for state in diagnosis.end_states(ref)]
        for ref in _flaky_tasks(outcomes)
    }
    return rankings | {"flaky_tasks": flaky}


def why_text(run: Results, limit: int = 10) -> str:
    """The top of both rankings, and the flaky tasks that lose the most trials."""
    outcomes = Outcomes(run)
    diagnosis = Diagnosis(run.rows(COLUMNS), outcomes.first)
    blocks = []
    for kind in ("field", "tool"):
        rows = [
            [item.name, f"{item.trials:,}", f"{item.alone:,}", f"{len(item.tasks):,}"]
            for item in diagnosis.ranking(kind)[:limit]
        ]
        if rows:
            blocks.append(phrases.text_table([[kind, "failed trials", "sole cause", "tasks"], *rows]))
    if blocks:
        blocks.append(phrases.wrapped(_HOW_TO_READ))
    else:
        blocks.append("No failed trial records a difference in the database, so there are no fields or tools to rank.")
    flaky = _flaky_tasks(outcomes)
    most = f" These {limit} fail most often." if len(flaky) > limit else ""
    if outcomes.k == 1:
        blocks.append("One trial of a task cannot show whether it passes only sometimes. Raise --trials.")
    else:
        blocks.append(f"Tasks that pass only sometimes: {len(flaky):,}.{most}")
    return "\n\n".join(blocks + [_breakdown_text(ref, diagnosis.end_states(ref)) for ref in flaky[:limit]])


def row_name(table: str, key: Json) -> str:
    return f"{short_table_name(table)} {', '.join(map(_value, key.values()))}".rstrip()


def describe(difference: Difference, *others_in_its_row: Difference) -> str:
    """What the agent did to a row, or left undone."""
    if difference.reason:
        reasons = [item.reason or "" for item in (difference, *others_in_its_row)]
        return "; ".join(reasons[:_SHOWN] + _and_more(len(reasons)))
    row = row_name(difference.table, difference.key)
    by = f" ({difference.expected_tool})" if difference.expected_tool else ""
    if difference.kind == "row_order":
        return f"left the rows of {row} in another order"
    if difference.field is not None:
        fields = [
            f"`{item.field}` {_value(item.actual)} instead of {_value(item.expected)}"
            for item in (difference, *others_in_its_row)
        ]
        left = ", ".join(fields[:_SHOWN] + _and_more(len(fields)))
        skipped = difference.call is None and difference.kind == "missing_effect"
        return f"skipped a change to {row}{by}, leaving {left}" if skipped else f"left {left} in {row}"
    if difference.kind == "missing_effect":
        return f"never {'added' if difference.actual is None else 'removed'} {row}{by}"
    return f"{'removed' if difference.actual is None else 'added'} {row}, which was not called for"


def describe_write(effect: Effect) -> str:
    before, after = effect.before, effect.after
    row = row_name(effect.table, effect.key)
    if before is None or after is None:
        return f"{'added' if before is None else 'removed'} {row}"
    return f"changed {row}: {', '.join(name for name in after if after[name] != before.get(name))}"


def _breakdown_text(task_ref: str, states: Sequence[EndState]) -> str:
    if not states:
        return f"{phrases.one_line(task_ref)}: no trial was played."
    total = sum(len(state.trials) for state in states)
    passes = sum(len(state.trials) for state in states if state.passed)
    lines = [f"{phrases.one_line(task_ref)}: {passes} of {phrases.counted(total, 'trial')} passed"]
    for state in states:
        which = "" if state.passed else f" [trial{'s' * (len(state.trials) > 1)} {_listed(state.trials, ', ')}]"
        lines.append(phrases.wrapped(state.text + which, f"{len(state.trials):>4} "))
    return "\n".join(lines)


def _flaky_tasks(outcomes: Outcomes) -> list[str]:
    played = outcomes.played
    flaky = [ref for ref in played if played[ref].mixed]
    return sorted(flaky, key=lambda ref: (played[ref].passes / played[ref].trials, ref))


def _plain_ending(row: Json) -> str:
    if row["status"] == "error":
        return "errored, and so went ungraded"
    if row["passed"]:
        return "passed"
    refused = [item["question"] for item in json.loads(row["rubrics_json"] or "[]") if item.get("passed") is False]
    return f"left the right records, but the judge said no to: {' '.join(refused)}" if refused else "failed"


def _identity(difference: Difference) -> str:
    """Make a key for a difference that ignores which call wrote it, since other calls may end the same way."""
    # A whole row that should not be there is the same mistake whatever free text it holds.
    actual = difference.actual if difference.field or difference.kind == "row_order" else difference.actual is None
    # A rule lets the id of an added row vary, so there it is the rule that tells which row is meant.
    by_rule = difference.rule and (difference.kind == "wrong_value" or not difference.field)
    row = difference.reason if not difference.table else difference.rule if by_rule else difference.key
    return json.dumps([difference.table, row, difference.field, difference.kind, actual], sort_keys=True)


def _field_name(difference: Difference) -> str:
    if not difference.table:
        return " ".join(filter(None, [difference.rule or "a rule", difference.expected_tool]))
    table = difference.table
    if difference.field is not None:
        return f"{table}.{difference.field}"
    if difference.kind == "row_order":
        return f"{table} (row order)"
    if difference.rule and difference.kind == "missing_effect":
        return f"{table} (rule not met)"
    if difference.rule and difference.actual is None:
        return f"{table} (removed row)"
    return f"{table} ({'missing' if difference.actual is None else 'extra'} row)"


def _tools_at_fault(diff: Iterable[Difference], calls: Sequence[Call]) -> Iterator[str]:
    """The tool that wrote each difference; or the one that should have, if none did or it later failed to."""
    for difference in diff:
        since = calls[difference.call :] if difference.call is not None else []
        if since and not any(call.tool == difference.expected_tool and call.failed for call in since):
            yield since[0].tool
        elif difference.expected_tool:
            yield difference.expected_tool


def _and_more(count: int) -> list[str]:
    return [f"and {count - _SHOWN} more"] if count > _SHOWN else []


def _written_by(calls: set[int]) -> str:
    return f", written by call {_listed([call + 1 for call in calls], ' or ')}" if calls else ""


def _listed(numbers: Sequence[int], joint: str) -> str:
    return joint.join(map(str, sorted(numbers)[:8])) + (f"{joint}..." if len(numbers) > 8 else "")


def _value(value: Any) -> str:
    text = value if isinstance(value, str) and value.strip() == value != "" else json.dumps(value, ensure_ascii=False)
    return phrases.cut(text, _MAX_VALUE)
