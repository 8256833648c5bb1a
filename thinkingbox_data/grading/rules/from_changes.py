"""Turns row changes into `expect` rules that accept those changes and no others."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from thinkingbox_data.grading.changes import Change
from thinkingbox_data.grading.documents import column_of, members, path_in, unpacked, value_at
from thinkingbox_data.grading.rules.facts import TaskFacts
from thinkingbox_data.grading.rules.generated import MadeUp, parts_of
from thinkingbox_data.grading.values import is_plain_list, misspelling
from thinkingbox_data.sandbox.environment import Table
from thinkingbox_data.tasks import Compare, Json


def expect_of(made_up: MadeUp, facts: TaskFacts) -> list[Json]:
    """The `expect` of a recorded task. Rows that are alike share a rule."""
    rules: dict[str, Json] = {}
    writer = RuleWriter(made_up, facts, "record")
    for change in filter(facts.graded.matters, made_up.changes):
        rule = writer.rule(change)
        if (first := rules.setdefault(json.dumps(rule), rule)) is not rule:
            first["count"] = first.get("count", 1) + 1
    return list(rules.values())


@dataclass(frozen=True)
class RuleWriter:
    """Writes the rule for each row change. Made-up values are left free, unless the `purpose` is "exact"."""

    made_up: MadeUp
    facts: TaskFacts
    purpose: Compare | Literal["record"]

    def rule(self, change: Change) -> Json:
        rule: Json = {change.kind: change.table}
        if change.before is not None:
            rule["where"] = self.where(change)
        columns = self.facts.graded.columns(change) if change.after is not None else ()
        values = dict(asked for column in columns for asked in self._asked(change, column))
        return rule | {"values": values} if values else rule

    def where(self, change: Change) -> Json:
        """A row is known by its key or, without one, by all of its graded columns."""
        before, ignored = change.before or {}, self.facts.graded.ignored
        known_by = self._table(change).key or [
            column
            for column in before
            if not (ignored.has(change.table, column) or ignored.paths_in(change.table, column))
        ]
        return {column: self._literal(change, column, before.get(column)) for column in known_by}

    def _asked(self, change: Change, name: str) -> Iterator[tuple[str, Any]]:
        """Yield the (name, matcher) pairs for a column: one for the whole of it, or one for each of its parts."""
        cell, value = (change, name), value_at(change.after, name)
        if self.purpose != "exact" and (
            cell in self.made_up or cell in self.made_up.days or cell in self.made_up.texts
        ):
            if (matcher := self._free(change, name)) is not None:
                yield name, matcher
        elif parts := self._parts(change, name):
            yield from (asked for part in parts for asked in self._asked(change, part))
        elif self.purpose != "exact" and cell in self.made_up.holders:
            yield name, {"not": None}
        else:
            graded = self.facts.graded.ignored.rest_of(change.table, name, change.row)
            yield name, unpacked(value) if cell in self.made_up.shuffled else self._literal(change, name, graded)

    def _parts(self, change: Change, name: str) -> list[str]:
        """The dotted names of a JSON value's parts, if the rule should check them one by one. Otherwise empty."""
        new, old = (unpacked(value_at(row, name)) for row in (change.after, change.before))
        is_edited = isinstance(old, dict) and isinstance(new, dict) and bool(old)
        has_free_part = self.purpose != "exact" and (change, name) in self.made_up.taken_apart
        if not (has_free_part or (is_edited and self.purpose == "record")) or not (parts := parts_of(change, name)):
            return []
        if old is not None and type(old) is not type(new):  # parts could not account for the loss of the old value
            return []
        parts += [f"{name}.{key}" for key in members(old) if key not in members(new)]
        column, ignored = column_of(name, change.row), self.facts.graded.ignored
        parts = [it for it in parts if not ignored.has_part(change.table, column, path_in(column, it))]
        if change.kind == "added":  # in an added row, unnamed parts are free, so also say where a list ends
            return [*parts, f"{name}.{len(new)}"] if isinstance(new, list) else parts
        return list(filter(change.touches, parts))

    def _free(self, change: Change, name: str) -> Any:
        """The loose matcher for a made-up value, such as "not null". None if nothing can be required of it."""
        cell, found, value = (change, name), self.made_up, value_at(change.after, name)
        if cell in found.days:
            days = {"days_from_now": found.days[cell]}
            return days if self.purpose == "record" else {"any_of": [value, days]}
        if cell in found.references and self.purpose == "record" and (table := self._new_row_of(change, name)):
            return {"new_row": table}
        if cell in found.texts:
            return found.texts[cell]
        if change.before is not None:
            return {"not": None} if value_at(change.before, name) is None else {"any": True}
        return {"not": None} if cell in found.references else None

    def _new_row_of(self, change: Change, name: str) -> str | None:
        """The table of the added row whose key this column holds.

        None if there is no such row, or it is unclear which.
        """
        tables = self._new_keys.get(str(value_at(change.after, name)), set())
        target = self._table(change).references.get(name)
        return target if target in tables else next(iter(tables)) if len(tables) == 1 else None

    @cached_property
    def _new_keys(self) -> dict[str, set[str]]:
        tables: dict[str, set[str]] = {}
        for change, name in self.made_up.ids:
            if self._table(change).key == (name,):
                tables.setdefault(str(change.row[name]), set()).add(change.table)
        return tables

    def _literal(self, change: Change, name: str, value: Any) -> Any:
        """The plainest matcher that only this value meets."""
        if isinstance(value, str):
            sql_type, column = self._table(change).columns.get(name, ""), self.facts.graded.type_of(change.table, name)
            has_case = self.purpose == "record" and column.folds_case and sql_type.lower() != "uuid"
            if self.purpose == "exact" or has_case or misspelling(value, sql_type):
                return {"exactly": value}
            return column.unpadded(value)
        # A Python domain's lists are in no order, as in the benchmark.
        if self.facts.has_clock and self.purpose != "by_value" and _has_order(value):
            return {"exactly": value}
        return {"equals": value} if isinstance(value, dict) else value

    def _table(self, change: Change) -> Table:
        return self.facts.tables.get(change.table) or Table(change.table, {})


def _has_order(value: Any) -> bool:
    """Whether a value has a list in it whose order a plain rule would not grade."""
    return (is_plain_list(value) and len(value) > 1) or any(map(_has_order, members(value).values()))
