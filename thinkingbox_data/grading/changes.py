"""Sums up a trial's effects as one change for each row, and decides which changes are graded."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any, Literal

from thinkingbox_data.grading.column_types import UNKNOWN, ColumnType, column_type
from thinkingbox_data.grading.documents import (
    Path,
    changed_paths,
    column_of,
    dotted,
    identical,
    path_in,
    unpacked,
    value_at,
    without,
)
from thinkingbox_data.sandbox.environment import Table
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Effect

Kind = Literal["added", "changed", "removed"]
KINDS: tuple[Kind, ...] = ("added", "changed", "removed")


@dataclass(eq=False)
class Change:
    """The net change to one row: how the trial found it, and how it left it."""

    effects: list[Effect] = field(default_factory=list)

    @property
    def table(self) -> str:
        return self.effects[0].table

    @property
    def key(self) -> Json:
        return self.effects[-1].key

    @property
    def before(self) -> Json | None:
        return self.effects[0].before

    @property
    def after(self) -> Json | None:
        return self.effects[-1].after

    @property
    def row(self) -> Json:
        return self.after or self.before or {}

    @property
    def kind(self) -> Kind:
        return "added" if self.before is None else "removed" if self.after is None else "changed"

    @property
    def name(self) -> str:
        return row_name(self.table, self.key)

    @cached_property
    def columns(self) -> list[str]:
        """The columns whose stored value has changed. For a row that was added or removed, that is all of them."""
        before, after = self.before, self.after
        if before is None or after is None:
            return list(self.row)
        return [column for column in before | after if not identical(before.get(column), after.get(column))]

    def paths(self, column: str) -> list[Path]:
        """The parts of a changed column's JSON value that have changed."""
        return changed_paths((self.before or {}).get(column), (self.after or {}).get(column))

    def touches(self, name: str) -> bool:
        """Whether a column has changed, or the part of one that a dotted name leads to."""
        if (column := column_of(name, self.row)) not in self.columns:
            return False
        if column == name or not identical(value_at(self.before, name), value_at(self.after, name)):
            return True
        return any(dotted(column, path) == name for path in self.paths(column))  # a null came or went

    def writer(self, name: str | None = None) -> int:
        """The index of the call that last wrote a column, or a part of one.

        With no name, it is the call that added or removed the row, or else the last that changed it.
        """
        for effect in reversed(self.effects):
            if effect.before is None or effect.after is None:
                return effect.call
            if name and not identical(value_at(effect.before, name), value_at(effect.after, name)):
                return effect.call
        return self.effects[-1].call


def row_name(table: str, key: Json) -> str:
    return f"{table}[{', '.join(map(str, key.values()))}]"


def net_changes(effects: Iterable[Effect]) -> list[Change]:
    """Merge effects into one change for each row, dropping rows that end as they began.

    In a table with no primary key, several rows may have the same key.
    """
    changes: list[Change] = []
    latest: dict[tuple[str, str, bool], list[Change]] = defaultdict(list)  # by key, and by whether the row is gone
    for effect in effects:
        key = repr(effect.key)
        if earlier := latest[effect.table, key, effect.before is None]:
            change = earlier.pop()
        else:
            changes.append(change := Change())
        change.effects.append(effect)
        latest[effect.table, key, effect.after is None].append(change)
    changes = [change for change in changes if not identical(change.before, change.after)]
    balances: dict[str, Counter[str]] = defaultdict(Counter)
    for change in changes:
        balances[change.table].update(_contents(change.after))
        balances[change.table].subtract(_contents(change.before))
    # Rows with no key can trade places, which leaves their table as it was.
    changed = {table for table, balance in balances.items() if any(balance.values())}
    return [change for change in changes if change.table in changed]


def _contents(row: Json | None) -> list[str]:
    """A list with the row as JSON text, or an empty list for no row. A NULL column counts as absent."""
    if row is None:
        return []
    return [json.dumps({column: it for column, it in row.items() if it is not None}, sort_keys=True, default=str)]


class Names:
    """A list of patterns for tables, columns and parts of JSON values, as in `ignore` and `never_writes`.

    Examples are `audit_log`, `*.updated_at` and `orders.address.city`. A pattern that names one of the real `tables`,
    or a column of one, is not read as a path into JSON as well.
    """

    def __init__(self, patterns: Sequence[str], tables: Mapping[str, Table] | None = None) -> None:
        self.patterns = patterns
        real = {*(tables or ()), *(f"{name}.{it}" for name, table in (tables or {}).items() for it in table.columns)}
        self._deep = [pattern for pattern in patterns if pattern.count(".") > 1 and pattern not in real]
        self.has = cache(self._has)
        self.paths_in = cache(self._paths_in)

    def _has(self, table: str, column: str | None = None) -> bool:
        """Whether a whole table, or a whole column of it, is listed."""
        return any(fnmatchcase(table, pattern) for pattern in self.patterns) or any(
            column is not None and fnmatchcase(table, of_table) and fnmatchcase(column, rest)
            for pattern in self.patterns
            for of_table, rest in _splits(pattern)
        )

    def _paths_in(self, table: str, column: str) -> list[str]:
        """The patterns for parts of a column, such as `city`."""
        within = (rest for it in self._deep for of_table, rest in _splits(it) if fnmatchcase(table, of_table))
        return [path for rest in within for of_column, path in _splits(rest) if fnmatchcase(column, of_column)]

    def has_part(self, table: str, column: str, path: Path) -> bool:
        """Whether this part of a column is listed, or something that holds it."""
        steps = ".".join(path).split(".") if path else []
        wanted = (pattern.split(".") for pattern in self.paths_in(table, column))
        return self.has(table, column) or any(
            len(it) <= len(steps) and all(map(fnmatchcase, steps, it)) for it in wanted
        )

    def rest_of(self, table: str, name: str, row: Json) -> Any:
        """The value that a dotted name leads to in a row, without the parts that are listed."""
        column, value = column_of(name, row), value_at(row, name)
        if not self.paths_in(table, column):
            return value
        return without(unpacked(value), lambda path: self.has_part(table, column, path), path_in(column, name))


def _splits(pattern: str) -> list[tuple[str, str]]:
    """Each way to cut a pattern at a dot. The names of tables and columns can have dots too."""
    return [(pattern[:place], pattern[place + 1 :]) for place, letter in enumerate(pattern) if letter == "."]


@dataclass(frozen=True)
class Graded:
    """Tells which changes a rule must account for, and how each column's values compare."""

    ignored: Names
    ungraded: Mapping[str, Collection[str]]  # a Python domain's marks. A rule may still name such a column
    tables: Mapping[str, Table] = field(default_factory=dict)

    def counts(self, table: str, column: str) -> bool:
        return not self.ignored.has(table, column) and column not in self.ungraded.get(table, ())

    def counts_part(self, change: Change, name: str) -> bool:
        """Like `counts`, for a name that may be dotted."""
        column = column_of(name, change.row)
        is_ignored = self.ignored.has_part(change.table, column, path_in(column, name))
        return self.counts(change.table, column) and not is_ignored

    def columns(self, change: Change) -> list[str]:
        """The graded columns that have changed."""
        counted = [column for column in change.columns if self.counts(change.table, column)]
        if change.kind != "changed":
            return counted
        return [it for it in counted if not self.ignored.paths_in(change.table, it) or self.paths(change, it)]

    def paths(self, change: Change, column: str) -> list[Path]:
        """The graded parts of a column that have changed."""
        return [path for path in change.paths(column) if not self.ignored.has_part(change.table, column, path)]

    def matters(self, change: Change) -> bool:
        return not self.ignored.has(change.table) and (change.kind != "changed" or bool(self.columns(change)))

    def type_of(self, table: str, name: str) -> ColumnType:
        if (known := self.tables.get(table)) is None:
            return UNKNOWN
        if name in known.columns:
            return column_type(known.columns[name], name in known.key)
        return column_type(known.columns.get(column_of(name, known.columns), "")).item
