"""DuckDB files: one template for each start state, and a copy of it for each trial."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from thinkingbox_data.sandbox.rows import Row
from thinkingbox_data.sandbox.store import RowWrite
from thinkingbox_data.sandbox.tables import NO_ROWS, State
from thinkingbox_data.sandbox.world import World
from thinkingbox_data.tasks import Json

# The column that holds each row's place in its table. Tools depend on row order, and DuckDB moves a row when a list
# column is updated.
POSITION = "_position"

# Decimals and timestamps are strings in a row's JSON and stay VARCHAR: "890.00" and "890" are different states.
_SQL_TYPES = {"string": "VARCHAR", "integer": "BIGINT", "number": "DOUBLE", "boolean": "BOOLEAN"}

LARGE_TABLE = 1000  # rows. A larger table is written to a trial's file only if the file is kept.
_TEMPLATE_BYTES = 384 * 2**20  # for all the templates of tasks
_SETTINGS: dict[str, Any] = {
    # Scratch files need not outlive a crash, and are checkpointed only when they are kept.
    "fsync_mode": "NONE",
    "checkpoint_on_detach": "DISABLED",
    "temp_directory": "",
    # For tables of a few rows, each of these costs more than it saves.
    "threads": 1,
    "enable_optimizer": False,
    "force_compression": "uncompressed",
}
_FILE_OPTIONS = "BLOCK_SIZE 16384, RECOVERY_MODE no_wal_writes"  # small files, with no log beside them


class Workspace(AbstractContextManager["Workspace"]):
    """A scratch folder and one DuckDB instance, to which each open trial's file is attached. Not thread-safe."""

    def __init__(self, parent: Path | None = None, in_memory: bool = False) -> None:
        self.in_memory = in_memory  # if set, Python domains get no file, which is most of what a trial costs
        self.folder = Path(tempfile.mkdtemp(prefix="tbx-", dir=parent))
        self._connection = duckdb.connect(config=_SETTINGS)
        self._numbers = count()
        self._templates: dict[World | tuple[World, str], Path] = {}
        self._opened: Counter[str] = Counter()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def template(self, tables: Mapping[str, type[Row]], state: State) -> Path:
        """Write a state to a new file, which the caller may unlink when it is no longer needed."""
        with TrialFile(self._connection, self._new_path()) as file:
            file.create(tables)
            file.patch(tables, dict.fromkeys(tables, NO_ROWS), _without_large(state))
            file.left_out = _large(state) & tables.keys()
            file.complete(tables, state)
            file.keep_as = self._new_path()
        return file.keep_as

    def open(self, world: World, task_ref: str, start: State) -> "TrialFile":
        """Make a trial's file, holding the task's start state.

        A task gets a template of its own the second time that it is opened, if there is room for one.
        """
        tables, own = world.domain.tables, (world, task_ref)
        left_out = _large(start)
        base, start = _without_large(world.base_state), _without_large(start)
        if world not in self._templates:
            self._templates[world] = self.template(tables, base)
        self._opened[task_ref] += 1
        has_room = self._templates[world].stat().st_size * len(self._templates) < _TEMPLATE_BYTES
        if self._opened[task_ref] == 2 and has_room:
            with self.copy_of(self._templates[world]) as file:
                file.patch(tables, base, start)
                file.keep_as = self._templates[own] = self._new_path()
        file = self.copy_of(self._templates.get(own, self._templates[world]))
        if own not in self._templates:
            file.patch(tables, base, start)
        file.left_out = left_out
        return file

    def copy_of(self, template: Path) -> "TrialFile":
        return TrialFile(self._connection, shutil.copyfile(template, self._new_path()))

    def _new_path(self) -> Path:
        return self.folder / f"db{next(self._numbers)}.duckdb"


class TrialFile(AbstractContextManager["TrialFile"]):
    """One trial's DuckDB file.

    A DuckDB statement takes longer than most tools do, so changes are held back until the file is read or kept, and
    then written together. The file is not attached until then, which also keeps an open trial small in memory.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection, path: Path) -> None:
        self.path = path
        self.keep_as: Path | None = None  # where the file goes on closing; else it is removed
        self.left_out: set[str] = set()  # the tables whose rows it does not hold
        self._connection = connection
        self._alias = path.stem
        self._is_attached = False
        self._waiting: dict[type[Row], dict[int, RowWrite]] = {}  # each row's net change, by its position

    def __exit__(self, *exception: object) -> None:
        self.close()

    def create(self, tables: Mapping[str, type[Row]]) -> None:
        def columns(table: type[Row]) -> str:
            return "".join(f"{_name(column)} {kind}, " for column, kind in column_types(table).items())

        self._run([f"CREATE TABLE {self._table(it)} ({columns(it)}{POSITION} BIGINT)" for it in tables.values()])

    def patch(self, tables: Mapping[str, type[Row]], old: State, new: State) -> None:
        statements = []
        for name, table in tables.items():
            if old[name] is new[name]:
                continue
            before, after = set(old[name].in_order().values()), set(new[name].in_order().values())
            if gone := ", ".join(str(row.position) for row in before - after):
                statements.append(f"DELETE FROM {self._table(table)} WHERE {POSITION} IN ({gone})")
            if rows := [(row.position, json.loads(row.text)) for row in sorted(after - before)]:
                statements.append(self._insert(table, rows))
        self._run(statements)

    def complete(self, tables: Mapping[str, type[Row]], state: State) -> None:
        """Add the rows of the large tables that were left out.

        They go in through a JSONL file, since parsing so many as SQL text would take gigabytes.
        """
        while self.left_out:
            table, lines = tables[name := self.left_out.pop()], self.path.with_suffix(".jsonl")
            with open(lines, "w", encoding="utf-8") as file:
                file.writelines(f'{{"at":{at},"row":{text}}}\n' for at, text in state[name].in_order().values())
            types = column_types(table).items()
            shape = sql_text(f"STRUCT({', '.join(f'{_name(column)} {kind}' for column, kind in types)})")
            values = (
                f"coalesce(r.row.{_name(c)}, {sql_text('null') if kind == 'JSON' else 'NULL'})" for c, kind in types
            )
            source = f"read_ndjson({sql_text(str(lines))}, columns = {{'at': 'BIGINT', 'row': {shape}}}) r"
            self._run([f"INSERT INTO {self._table(table)} SELECT {', '.join(values)}, r.at FROM {source}"])
            lines.unlink()

    def apply(self, changes: Sequence[RowWrite]) -> None:
        """Queue a call's changes, to be written when the file is next read or kept."""
        for change in changes:
            if change.table.__table__ not in self.left_out:
                rows = self._waiting.setdefault(change.table, {})
                rows[change.position] = replace(rows.get(change.position, change), after=change.after)

    def rows(self, table: type[Row]) -> list[Json]:
        types = column_types(table)
        records = self._run([f"FROM {self._table(table)}"]).fetchall()
        return [
            {
                column: json.loads(value) if kind == "JSON" else value
                for (column, kind), value in zip(types.items(), record, strict=False)
            }
            for record in sorted(records, key=lambda record: record[-1])
        ]

    def query(self, sql: str, parameters: Sequence[object]) -> list[Json]:
        with self._run([]).cursor() as cursor:
            result = cursor.execute(f"USE {self._alias}").execute(sql, parameters or None)
            names = [column[0] for column in result.description]
            return [dict(zip(names, record, strict=True)) for record in result.fetchall()]

    def close(self) -> None:
        if self.keep_as:
            self._run([f"CHECKPOINT {self._alias}"])
        if self._is_attached:
            self._connection.execute(f"DETACH {self._alias}")
        if self.keep_as:
            self.keep_as.parent.mkdir(exist_ok=True)
            shutil.move(self.path, self.keep_as)
        self.path.unlink(missing_ok=True)

    def _run(self, statements: Sequence[str]) -> duckdb.DuckDBPyConnection:
        """Bring the file up to date, and then run the statements. The connection holds the last one's result."""
        if not self._is_attached:
            self._connection.execute(f"ATTACH {sql_text(str(self.path))} AS {self._alias} ({_FILE_OPTIONS})")
            self._is_attached = True
        waiting, self._waiting = self._waiting, {}
        writes = [write for table, rows in waiting.items() for write in self._writes(table, rows.values())]
        for statement in [*writes, *statements]:
            self._connection.execute(statement)
        return self._connection

    def _writes(self, table: type[Row], changes: Iterable[RowWrite]) -> Iterator[str]:
        added = []
        for change in changes:
            before, after, where = change.before, change.after, f"WHERE {POSITION} = {change.position}"
            if before and not after:
                yield f"DELETE FROM {self._table(table)} {where}"
            elif after and not before:
                added.append((change.position, after))
            elif before and after and (assignments := _assignments(table, before, after)):
                yield f"UPDATE {self._table(table)} SET {assignments} {where}"
        if added:
            yield self._insert(table, added)

    def _insert(self, table: type[Row], rows: Iterable[tuple[int, Json]]) -> str:
        types = column_types(table).items()
        tuples = (
            f"({''.join(_literal(row[column], kind) + ', ' for column, kind in types)}{position})"
            for position, row in rows
        )
        return f"INSERT INTO {self._table(table)} VALUES {', '.join(tuples)}"

    def _table(self, table: type[Row]) -> str:
        return f"{self._alias}.{_name(table.__table__)}"


def _assignments(table: type[Row], before: Json, after: Json) -> str:
    return ", ".join(
        f"{_name(column)} = {_literal(after[column], kind)}"
        for column, kind in column_types(table).items()
        if repr(after[column]) != repr(before[column])  # by spelling, since 0.0 == -0.0 and 1 == True
    )


def _large(state: State) -> set[str]:
    return {name for name, rows in state.items() if len(rows) > LARGE_TABLE}


def _without_large(state: State) -> State:
    return {**state, **dict.fromkeys(_large(state), NO_ROWS)}


@cache
def column_types(table: type[Row]) -> dict[str, str]:
    schema = table.model_json_schema(mode="serialization", by_alias=False)
    return {name: _sql_type(field, schema.get("$defs", {})) for name, field in schema["properties"].items()}


def _sql_type(schema: Json, definitions: Json) -> str:
    if "$ref" in schema:
        return _sql_type(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        kinds = {_sql_type(option, definitions) for option in schema["anyOf"] if option.get("type") != "null"}
        return kinds.pop() if len(kinds) == 1 else "JSON"
    if schema.get("type") == "array" and (item := _sql_type(schema.get("items", {}), definitions)) != "JSON":
        return f"{item}[]"
    return _SQL_TYPES.get(schema.get("type", ""), "JSON")


# Values go in as literals: binding a parameter makes DuckDB import pandas, which costs more than a hundred trials.
def _literal(value: Any, kind: str) -> str:
    if kind == "JSON":
        return sql_text(json.dumps(value))
    if value is None:
        return "NULL"
    if isinstance(value, list):
        return f"[{', '.join(_literal(item, kind.removesuffix('[]')) for item in value)}]"
    if kind == "DOUBLE":
        return f"'{float(value)!r}'::DOUBLE"
    return sql_text(value) if isinstance(value, str) else str(int(value))


def sql_text(value: str) -> str:
    """Quote text for DuckDB."""
    return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def _name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'
