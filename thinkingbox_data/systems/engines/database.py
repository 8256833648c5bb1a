"""What trials need of any database: copy it, see what changed in it, and write recorded changes to it."""

import json
import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from thinkingbox_data.sandbox.environment import SCHEMA, Records, Table
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Effect


class DatabaseError(Exception):
    """An error from any database driver, with the database's own message."""


class SharedChange(DatabaseError):
    """Something that all trials share has changed, such as a role, so they no longer start alike."""


@dataclass(frozen=True)
class Layout:
    """What a database holds, apart from its rows."""

    tables: dict[str, Table] = field(default_factory=dict)
    definitions: dict[str, str] = field(default_factory=dict)  # of tables, views, indexes and so on, by name
    sql_names: dict[str, str] = field(default_factory=dict)  # of the tables, quoted and with their schemas
    computed: frozenset[tuple[str, str]] = frozenset()  # the table and name of each column that cannot be written
    parents: frozenset[str] = frozenset()  # the tables that others inherit from

    def own_rows(self, table: str) -> str:
        """The SQL name that selects only the table's own rows, and not those of tables that inherit from it."""
        return f"{'ONLY ' * (table in self.parents)}{self.sql_names[table]}"


class Rewritten(NamedTuple):
    """The rows that a table lost (`gone`) and gained (`come`). A row that only moved may be in both."""

    table: Table
    gone: list[Json]
    come: list[Json]


class Watch(Protocol):
    """Follows the changes to one database."""

    def poll(self, call: str = "") -> list[Rewritten]:
        """The changes that have been committed since the last poll.

        `call` is the text of the tool call just made. On a shared server, it helps to tell the trial's changes from
        other people's.
        """

    def close(self) -> None: ...


class Database(Records):
    """A copy of a team's database, which we may write to and remove."""

    address: str  # a path or a URL
    suffix: ClassVar[str]  # of the file that `save` writes
    takes_one_writer: ClassVar[bool] = False  # a server that has it open locks us out
    _ROW_ID: ClassVar[str] = "rowid"

    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def run(self, script: str) -> None:
        """Run SQL statements, and commit them."""

    @abstractmethod
    def copy(self) -> Self: ...

    @abstractmethod
    def watch(self, twin: Self) -> Watch:
        """Start to follow this database's changes. `twin` must have the same content now, and never change."""

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write the database to one file."""

    @abstractmethod
    def remove(self) -> None: ...

    @abstractmethod
    def _without_triggers(self) -> AbstractContextManager[Callable[[str], object]]:
        """Yield a function that runs one statement with triggers off.

        A statement that fails does not undo the others.
        """

    @abstractmethod
    def _literal(self, layout: Layout, table: Table, column: str, value: Any) -> str:
        """The SQL literal for a value, given in the JSON form that an effect holds."""

    @property
    def tables(self) -> Mapping[str, Table]:
        return self.layout().tables

    def digest(self) -> str | None:
        """A digest of the tables and their rows. None for a file, since the dataset has its digest."""
        return None

    def definitions_digest(self) -> str | None:
        """A digest of what `digest` leaves out, such as functions, types and policies. None for a file."""
        return None

    def unwatched(self) -> list[str]:
        """Sentences on what a trial could change in this database without our seeing it."""
        return []

    def most_open_trials(self) -> int | None:
        """How many trials the free connections allow. None means no limit."""
        return None

    def write(self, effects: Sequence[Effect]) -> None:
        """Apply recorded row changes. Triggers stay off, since their own changes were recorded too."""
        layout = self.layout()
        if strays := {effect.table for effect in effects} - layout.tables.keys():
            raise DatabaseError(f"Only rows can be written again, and the changes include {', '.join(sorted(strays))}")
        pending = [self._statement(layout, effect) for effect in effects]
        with self._without_triggers() as execute:
            while pending:  # foreign keys and unique columns need a certain order, so retry until all succeed
                refused = []
                for statement in pending:
                    try:
                        execute(statement)
                    except DatabaseError:
                        refused.append(statement)
                        if len(refused) == len(pending):
                            raise
                pending = refused

    def _read(self, table: Table) -> list[Json]:
        return self.query(f"SELECT {column_list(table)} FROM {self.layout().sql_names[table.name]}")

    def _statement(self, layout: Layout, effect: Effect) -> str:
        table, name = layout.tables[effect.table], layout.own_rows(effect.table)
        before, after = effect.before, effect.after
        columns = [column for column in table.columns if (table.name, column) not in layout.computed]

        def literal(row: Json, column: str) -> str:
            return self._literal(layout, table, column, row.get(column))

        if before is None:
            values = ", ".join(literal(after or {}, column) for column in columns)
            return self._insert(layout.sql_names[table.name], ", ".join(map(identifier, columns)), values)
        if table.key and all(before[column] is not None for column in table.key):
            where = " AND ".join(f"{identifier(column)} = {literal(before, column)}" for column in table.key)
        else:
            same = " AND ".join(self._same(identifier(column), literal(before, column)) for column in columns)
            where = f"({self._ROW_ID}) = (SELECT {self._ROW_ID} FROM {name} WHERE {same} LIMIT 1)"
        if after is None:
            return f"DELETE FROM {name} WHERE {where}"
        changed = [it for it in columns if json.dumps(before.get(it)) != json.dumps(after.get(it))] or columns[-1:]
        return f"UPDATE {name} SET {', '.join(f'{identifier(c)} = {literal(after, c)}' for c in changed)} WHERE {where}"

    def _insert(self, table: str, columns: str, values: str) -> str:
        return f"INSERT INTO {table} ({columns}) VALUES ({values})"

    def _same(self, column: str, literal: str) -> str:
        return f"{column} IS NOT DISTINCT FROM {literal}"


def schema_changes(old: Mapping[str, str], new: Mapping[str, str]) -> Rewritten:
    """The definitions that differ, as rows of the table `(schema)`."""
    gone, come = (
        [{"name": name, "definition": text} for name, text in one.items() if other.get(name) != text]
        for one, other in ((old, new), (new, old))
    )
    return Rewritten(Table(SCHEMA, {"name": "TEXT", "definition": "TEXT"}, ("name",)), gone, come)


def without_twins(
    gone: Sequence[Json], come: Sequence[Json], content: Callable[[Json], str] = json.dumps
) -> tuple[list[Json], list[Json]]:
    """Cancel out rows that are in both lists, one for one, and return what is left of each list."""
    unmatched: dict[str, list[int]] = defaultdict(list)
    for place, row in enumerate(gone):
        unmatched[content(row)].append(place)
    new = []
    for row in come:
        if places := unmatched.get(content(row)):
            places.pop()
        else:
            new.append(row)
    return [gone[place] for place in sorted(place for places in unmatched.values() for place in places)], new


def plain(value: Any) -> Any:
    """Turn a driver's value into JSON, keeping all its digits and bytes."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, bytes | memoryview):
        return {"hex": value.hex()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(name): plain(item) for name, item in value.items()}
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def plain_rows(cursor: Any) -> list[Json]:
    """The rows that a DB-API cursor holds, as JSON."""
    names = [column[0] for column in cursor.description or ()]
    return [dict(zip(names, map(plain, record), strict=True)) for record in (cursor.fetchall() if names else ())]


def blob_hex(value: Any) -> str | None:
    return bytes.fromhex(value["hex"]).hex() if isinstance(value, dict) and value.keys() == {"hex"} else None


@contextmanager
def driver_errors(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise DatabaseError(" ".join(str(error).split()).rstrip(".")) from error


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def column_list(table: Table, prefix: str = "") -> str:
    return ", ".join(f"{prefix}{identifier(column)} AS {identifier(column)}" for column in table.columns)
