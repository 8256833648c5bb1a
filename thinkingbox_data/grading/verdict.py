"""The state verdict: how a trial's database differs from the one that the expected calls leave."""

import json
from collections.abc import Callable, Container, Sequence
from typing import Any

from thinkingbox_data.errors import InputError
from thinkingbox_data.grading.causes import blame_skipped_update
from thinkingbox_data.sandbox.rows import Key, Row, Ungraded, marked
from thinkingbox_data.sandbox.sandbox import Sandbox
from thinkingbox_data.sandbox.world import World
from thinkingbox_data.tasks import ExpectedCall, Json, Task
from thinkingbox_data.trials import Call, Difference, Effect

Keyed = dict[tuple[Any, ...], Json]


def play_expected(world: World, task: Task) -> Sandbox:
    """The sandbox after the task's expected calls. Its `start` is the task's start state."""
    expected = Sandbox(world, world.start_state(task))
    for number, step in enumerate(task.expected_calls, start=1):
        if problem := unexpected_answer(number, step, expected.call(step.tool, step.arguments)):
            raise InputError(f"Task {task.task_ref}: {problem}")
    return expected


def unexpected_answer(number: int, expected: ExpectedCall, made: Call) -> str:
    """Describe the problem if an expected call failed, or succeeded though it should fail. Otherwise return ""."""
    if made.failed == expected.fails:
        return ""
    outcome = f"fails: {json.loads(made.answer)['error']}" if made.failed else "succeeds, though it has `fails: true`."
    return f"expected call {number} ({expected.tool}) {outcome}"


def differences(
    actual: Sandbox,
    expected: Sandbox,
    effects: Sequence[Effect] | None = None,
    is_ignored: Callable[[Difference], bool] = lambda difference: False,
) -> list[Difference]:
    """List how the `actual` database differs from the `expected` one. The state passes exactly when the list is empty.

    `effects` are those of `actual`, with the call numbers that they have in its trial.
    """
    found = []
    for name in sorted(actual.written_tables | expected.written_tables):
        table = actual.world.domain.tables[name]
        keys = actual.keys_to_compare(expected, name)
        got, wanted = graded_rows(table, actual.rows(name, keys)), graded_rows(table, expected.rows(name, keys))
        if marked(table, Ungraded).intersection(table.__key__):
            got = _under_expected_keys(got, wanted, actual.start[name])
        if list(got.items()) != list(wanted.items()):
            start = graded_rows(table, actual.start[name].rows(keys))
            in_rows = _row_differences(table, start, got, wanted)
            # Rows with an `id` are sorted by it, so if that differs, their order says nothing more.
            only_order = list(got) != list(wanted) and all(is_ignored(it) and it.field != "id" for it in in_rows)
            if only_order or not in_rows:
                in_rows = [Difference(kind="row_order", table=name, actual=_keys(got), expected=_keys(wanted))]
            found += [it for it in in_rows if not is_ignored(it)]
    for difference in found:
        if made := _last_write(effects or actual.effects, difference):
            difference.call = made.call
        if due := _last_write(expected.effects, difference):
            difference.expected_tool = expected.calls[due.call].tool
            blame_skipped_update(difference, due, effects or actual.effects)
    return found


def graded_rows(table: type[Row], rows: Sequence[Json]) -> Keyed:
    """Rows by key, as they are compared: no ungraded columns, lists sorted, and ordered by id if they have one."""
    ungraded = marked(table, Ungraded)
    keyed = {
        tuple(row[column] for column in table.__key__): {
            column: _sorted_lists(value) for column, value in row.items() if column not in ungraded
        }
        for row in rows
    }
    return dict(sorted(keyed.items(), key=lambda item: str(item[1].get("id", ""))))


def _under_expected_keys(got: Keyed, wanted: Keyed, start: Container[Key]) -> Keyed:
    """Give each new row the key of an expected row with the same values, in any order. For keys that are not graded."""
    new = {key: row for key, row in got.items() if tuple(map(str, key)) not in start}
    rows = {key: row for key, row in got.items() if key not in new}
    for key, row in wanted.items():
        if tuple(map(str, key)) not in start and (twin := next((it for it in new if new[it] == row), None)):
            rows[key] = new.pop(twin)
    for key, row in new.items():  # its own key may have gone to another row
        rows[(*key[:-1], f"{key[-1]} (new)") if key in rows else key] = row
    return {key: rows[key] for key in wanted if key in rows} | rows


def _sorted_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _sorted_lists(item) for name, item in value.items()}
    if not isinstance(value, list):
        return value
    if all(isinstance(item, str | int | float) for item in value):
        return sorted(value, key=lambda item: (isinstance(item, str), item))
    return [_sorted_lists(item) for item in value]


def _row_differences(table: type[Row], start: Keyed, got: Keyed, wanted: Keyed) -> list[Difference]:
    found = []
    for key in {**wanted, **got}:
        first, actual, expected = start.get(key), got.get(key), wanted.get(key)
        if actual == expected:
            continue
        place: Json = {"table": table.__table__, "key": dict(zip(table.__key__, key, strict=True))}
        if actual is None or expected is None:
            found.append(_difference(place, first is not None, actual is not None, expected is not None))
            found[-1].actual, found[-1].expected = actual, expected
            continue
        for field in expected:
            if actual[field] != expected[field]:
                was = first[field] if first else ...  # a new row's fields had no value before
                found.append(_difference(place | {"field": field}, was, actual[field], expected[field]))
    return found


def _difference(place: Json, was: Any, actual: Any, expected: Any) -> Difference:
    kind = "missing_effect" if actual == was else "extra_effect" if expected == was else "wrong_value"
    return Difference.model_validate(place | {"kind": kind, "actual": actual, "expected": expected})


def _keys(rows: Keyed) -> list[str]:
    return [", ".join(map(str, key)) for key in rows]


def _last_write(effects: Sequence[Effect], difference: Difference) -> Effect | None:
    """The effect that last wrote the field of a difference.

    For a difference in a whole row, it is the effect that added or removed the row, not a later one that changed it.
    """
    field = difference.field
    on_row = [effect for effect in effects if (effect.table, effect.key) == (difference.table, difference.key)]
    for effect in reversed(on_row):
        if not effect.before or not effect.after or (field and effect.before[field] != effect.after[field]):
            return effect
    return on_row[-1] if on_row and field is None else None
