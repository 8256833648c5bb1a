"""The database as a tool sees it: typed rows, in order, changed in transactions."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from thinkingbox_data.errors import explain, quoted
from thinkingbox_data.sandbox.rows import Key, Row, key_of
from thinkingbox_data.sandbox.tables import State as State
from thinkingbox_data.tasks import Json

R = TypeVar("R", bound=Row)
Search = Callable[[str, int], list[Json]]

_BIGINT_RANGE = range(-(2**63), 2**63)


class Refusal(Exception):
    """A call that the tool turns down. The agent is shown the message, and nothing is written."""


@dataclass(frozen=True)
class RowWrite:
    table: type[Row]
    position: int
    before: Json | None
    after: Json | None


def canonical(table: type[Row], values: Row | Json) -> tuple[Key, str]:
    """A row's key and JSON text, once it has passed through its table's model. Raises ValueError."""
    row = table.model_validate(dict(values))
    text = row.model_dump_json()
    table.model_validate_json(text)  # some values, such as NaN, are valid but cannot be read back from JSON
    for column, value in row:
        if any(type(item) is int and item not in _BIGINT_RANGE for item in (value if type(value) is list else [value])):
            raise ValueError(f"{column}: {quoted(value)} is too large")
    return key_of(row), text


class Store:
    def __init__(self, start: State, now: datetime, search: Search) -> None:
        self.now = now
        self.search = search
        self._tables = dict(start)
        self._forked: set[str] = set()
        self._changes: list[RowWrite] = []

    def all(self, table: type[R]) -> list[R]:
        return [table.model_validate_json(row.text) for row in self._tables[table.__table__].in_order().values()]

    def count(self, table: type[Row]) -> int:
        return len(self._tables[table.__table__])

    def where(self, table: type[R], /, **equal: object) -> list[R]:
        """The rows whose columns have these values."""
        return list(self._where(table, equal))

    def get(self, table: type[R], /, *key: object, **equal: object) -> R | None:
        """The row with this key, or else the first row whose columns have these values."""
        if not key:
            return next(self._where(table, equal), None)
        row = self._tables[table.__table__].get(tuple(map(str, key)))
        return table.model_validate_json(row.text) if row else None

    def require(self, table: type[R], /, *key: object, **equal: object) -> R:
        """Like `get`, but refuses the call when there is no such row."""
        row = self.get(table, *key, **equal)
        if row is None:
            wanted = dict(zip(table.__key__, key, strict=False)) | equal
            terms = " and ".join(f"{name} {quoted(value)}" for name, value in wanted.items())
            raise Refusal(f"{table.__name__} with {terms} not found")
        return row

    def insert(self, table: type[R] | R, /, **values: Any) -> R:
        """Add a row. Give its table and columns, as in `insert(Order, id=7)`, or a row, as in `insert(Order(id=7))`."""
        if not isinstance(table, type):
            return self.insert(type(table), **dict(table) | values)
        key, text = self._validated(table, values)
        if key in self._tables[table.__table__]:
            raise Refusal(f"{table.__name__} {quoted(', '.join(key))} already exists")
        self._write(table, key, text)
        return table.model_validate_json(text)

    def update(self, row: R, /, **changes: Any) -> R:
        """Change some columns of a row, which keeps its position.

        The other columns keep the values now in the table.
        """
        table = type(row)
        key, text = self._validated(table, dict(self.require(table, *key_of(row))) | changes)
        if key != key_of(row):
            raise Refusal(f"The key of a {table.__name__} cannot be changed")
        self._write(table, key, text)
        return table.model_validate_json(text)

    def delete(self, row: Row) -> None:
        self._write(type(row), key_of(self.require(type(row), *key_of(row))), None)

    @contextmanager
    def transaction(self) -> Iterator[Sequence[RowWrite]]:
        """Collects the changes made inside it, and undoes them all on any exception."""
        before = self._tables
        self._tables, self._forked, self._changes = dict(before), set(), []
        try:
            yield self._changes
        except BaseException:
            self._tables, self._forked = before, set()
            raise

    def rows(self, table: str) -> list[Json]:
        return self._tables[table].rows()

    @property
    def state(self) -> State:
        """A snapshot of the tables, which later writes do not change."""
        self._forked = set()
        return dict(self._tables)

    def _where(self, table: type[R], equal: Json) -> Iterator[R]:
        for stored in self._tables[table.__table__].candidates(table, equal):
            row = table.model_validate_json(stored.text)
            if all(getattr(row, name) == value for name, value in equal.items()):
                yield row

    @staticmethod
    def _validated(table: type[Row], values: Json) -> tuple[Key, str]:
        if strays := values.keys() - table.model_fields.keys():
            raise TypeError(f"{table.__name__} has no column {', '.join(sorted(strays))}")
        try:
            return canonical(table, values)
        except ValueError as error:
            raise Refusal(f"Not a valid {table.__name__}: {explain(error)}") from error

    def _write(self, table: type[Row], key: Key, text: str | None) -> None:
        name = table.__table__
        old = self._tables[name].get(key)
        if text == (old and old.text):
            return
        if name not in self._forked:  # copy on write: other trials and a rollback need the old table
            self._tables[name] = self._tables[name].fork()
            self._forked.add(name)
        rows = self._tables[name]
        position = (rows[key] if text is None else rows.put(key, text)).position
        if text is None:
            rows.remove(key)
        self._changes.append(
            RowWrite(table, position, json.loads(old.text) if old else None, json.loads(text or "null"))
        )
