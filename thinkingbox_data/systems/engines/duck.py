"""A DuckDB file."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, Self

import duckdb

from thinkingbox_data.sandbox.environment import Table
from thinkingbox_data.sandbox.files import sql_text
from thinkingbox_data.systems.engines import LOGS
from thinkingbox_data.systems.engines.database import (
    Layout,
    Rewritten,
    blob_hex,
    driver_errors,
    identifier,
    plain_rows,
    schema_changes,
)
from thinkingbox_data.systems.engines.file_database import FileDatabase, differing_pages
from thinkingbox_data.tasks import Json

Connection = duckdb.DuckDBPyConnection

_SETTINGS: dict[str, Any] = {"threads": 1, "fsync_mode": "NONE", "autoinstall_known_extensions": False}
_CONSTANT = re.compile(r"(CAST\()?([-+]?[\d.]+|'([^']|'')*'|NULL|true|false)( AS .*\)|::.*)?", re.IGNORECASE)
_OLD = "tbx_before"
_NOCASE = " COLLATE NOCASE"
# Types in which equal values are always stored the same way. Others have exceptions, such as 0.0 and -0.0, or a month
# and 30 days.
_EXACT_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\([\d, ]+\)|BOOLEAN|BLOB|UUID|DATE|TIMESTAMP")
_READ_AS_TEXT = re.compile(r"\b(TIME\w*|DATE|INTERVAL|GEOMETRY)\b")  # Python lacks nanoseconds, months and infinity
_READ_AS_JSON = re.compile(r"\bUNION\(")  # Python would drop the member's name
_STORAGE = 'row_group_id, column_path, start, "count", has_updates, persistent, block_id, block_offset'
# Besides tables: each kind of object, the function that lists it, and SQL for its schema, name and definition.
_DEFINED = [
    ("view", "views", "schema_oid, view_name, sql"),
    ("index", "indexes", "schema_oid, index_name, sql"),
    ("trigger", "triggers", "schema_oid, trigger_name, sql"),
    ("type", "types", "schema_oid, type_name, NULL"),
    # Leave START out: it is the next value, which moves on even in a transaction that is rolled back.
    ("sequence", "sequences", r"schema_oid, sequence_name, regexp_replace(sql, ' START -?\d+', '')"),
    ("macro", "functions", "schema_name, function_name, (parameters, parameter_types, macro_definition)::VARCHAR"),
]

_idle: SimpleQueue[Connection] = SimpleQueue()  # instances with no file attached, since a new one takes 30 ms


class DuckDB(FileDatabase):
    suffix = ".duckdb"
    logs = LOGS["duckdb"]
    takes_one_writer = True
    _layout_as_twin: Layout | None = None

    def layout(self) -> Layout:
        with _borrowed() as connection, _attached(connection, self.address, self._catalog):
            return _layout(connection, self._catalog)

    def query(self, sql: str, *parameters: object) -> list[Json]:
        with self._connect("READ_ONLY") as connection:
            return _rows(connection, sql, *parameters)

    def run(self, script: str) -> None:
        self._layout_as_twin = None
        with self._connect("READ_WRITE") as connection:
            connection.execute(f"{script}\n;CHECKPOINT")

    def since(self, old: Self) -> list[Rewritten]:
        was = old._layout_as_twin = old._layout_as_twin or old.layout()
        only_logged = next(differing_pages(old.path, self.path), None) is None
        with (
            _borrowed() as connection,
            _attached(connection, old.address, _OLD),
            _attached(connection, self.address, self._catalog),
        ):
            now = _layout(connection, self._catalog)
            found = [schema_changes(was.definitions, now.definitions)]
            for name, table in (was.tables | now.tables).items():
                before = f"{_OLD}.{was.sql_names[name].removeprefix(old._prefix)}" if name in was.tables else None
                after = now.sql_names.get(name)
                if not (before and after and list(was.tables[name].columns.items()) == list(table.columns.items())):
                    gone, come = (_rows(connection, f"FROM {it}") if it else [] for it in (before, after))
                    found.append(Rewritten(table, gone, come))
                elif not (only_logged and _has_same_blocks(connection, before, after)):
                    found.append(Rewritten(table, *_differing_rows(connection, table, before, after)))
            return found

    @property
    def _catalog(self) -> str:
        """The name by which DuckDB's SQL refers to this file."""
        name = self.path.name.lstrip(".").partition(".")[0]
        return f"{name}_db" if name.lower() in ("main", "temp", "system", "memory") else name

    @property
    def _prefix(self) -> str:
        return f"{identifier(self._catalog)}."

    @contextmanager
    def _connect(self, mode: str) -> Iterator[Connection]:
        """Open the file in an instance of its own, where a team's SQL can change no setting of ours."""
        with driver_errors(duckdb.Error), _instance() as connection:
            connection.execute(f"ATTACH {sql_text(self.address)} AS {identifier(self._catalog)} (TYPE duckdb, {mode})")
            connection.execute(f"USE {self._prefix}main")
            yield connection

    @contextmanager
    def _without_triggers(self) -> Iterator[Callable[[str], object]]:
        self._layout_as_twin = None
        with self._connect("READ_WRITE") as connection:
            triggers = connection.execute(
                "SELECT trigger_name, schema_name, table_name, sql FROM duckdb_triggers()"
            ).fetchall()
            for *names, _ in triggers:
                connection.execute(f"DROP TRIGGER {{}} ON {self._prefix}{{}}.{{}}".format(*map(identifier, names)))
            yield driver_errors(duckdb.Error)(connection.execute)
            for *_, definition in triggers:
                connection.execute(definition)

    def _literal(self, layout: Layout, table: Table, column: str, value: Any) -> str:
        kind = table.columns[column].removesuffix(_NOCASE)
        if value is None:
            return "NULL"
        if kind == "BLOB":
            return f"unhex('{blob_hex(value)}')"
        if isinstance(value, list | dict) or kind == "VARIANT":
            return f"{sql_text(json.dumps(value))}::JSON::{kind}"
        is_json = bool(_READ_AS_JSON.search(kind) or ("MAP(" in kind and not _READ_AS_TEXT.search(kind)))
        return f"({sql_text(str(value))}){'::JSON' * is_json}::{kind}"

    def _same(self, column: str, literal: str) -> str:
        return f'{column}::VARCHAR COLLATE "binary" IS NOT DISTINCT FROM ({literal})::VARCHAR'


def _instance() -> Connection:
    connection = duckdb.connect(config=_SETTINGS)
    connection.execute("SET TimeZone = 'UTC'")
    return connection


@contextmanager
def _borrowed() -> Iterator[Connection]:
    """Lend an idle DuckDB instance, or a new one, for the block. After an error it is closed, and not reused."""
    with driver_errors(duckdb.Error):
        try:
            connection = _idle.get_nowait()
        except Empty:
            connection = _instance()
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        _idle.put(connection)


@contextmanager
def _attached(connection: Connection, path: str, name: str) -> Iterator[None]:
    catalog = identifier(name)
    connection.execute(f"ATTACH {sql_text(path)} AS {catalog} (TYPE duckdb, READ_ONLY); USE {catalog}.main")
    yield
    connection.execute(f"USE memory.main; DETACH {catalog}")


def _layout(connection: Connection, catalog: str) -> Layout:
    def listed(source: str, columns: str) -> list[tuple[Any, ...]]:
        where = f"database_name = {sql_text(catalog)}{' AND NOT internal' * (source == 'types')}"
        return connection.execute(f"SELECT {columns} FROM system.main.duckdb_{source}() WHERE {where}").fetchall()

    schemas = {oid: rest for oid, *rest in listed("schemas", "oid, schema_name, parent_schema_oid")}

    def path(schema: int | str | None) -> list[str]:
        if isinstance(schema, str):
            return [schema]
        return [*path(schemas[schema][1]), schemas[schema][0]] if schema else []

    def named(schema: int | str, *names: str) -> str:
        return ".".join([*(path(schema) if path(schema) != ["main"] else ()), *names])

    columns, rules = defaultdict(list), defaultdict(list)
    for oid, *column in listed("columns", "table_oid, column_name, data_type, column_default, is_generated, comment"):
        columns[oid].append(column)
    for oid, *rule in listed("constraints", "table_oid, constraint_type, constraint_column_names, referenced_table"):
        rules[oid].append(rule)
    tables, sql_names, computed, comments = {}, {}, set[tuple[str, str]](), dict[str, str | None]()
    definitions = {f"schema {named(oid)}": f"CREATE SCHEMA {named(oid)}" for oid in schemas if named(oid)}
    for schema, bare, oid, sql, comment in listed("tables", "schema_oid, table_name, table_oid, sql, comment"):
        name, own = named(schema, bare), columns[oid]
        tables[name] = Table(
            name,
            {column: kind + _collation(sql, column) for column, kind, *_ in own},
            next((tuple(names) for kind, names, _ in rules[oid] if kind == "PRIMARY KEY"), ()),
            frozenset(
                it for it, _, filler, derived, _ in own if derived or (filler and not _CONSTANT.fullmatch(filler))
            ),
            {column: target for kind, names, target in rules[oid] if kind == "FOREIGN KEY" for column in names},
            tuple(names[0] for kind, names, _ in rules[oid] if kind == "UNIQUE" and len(names) == 1),
        )
        definitions[name], sql_names[name] = sql, ".".join(map(identifier, (catalog, *path(schema), bare)))
        computed |= {(name, column) for column, _, _, derived, _ in own if derived}
        comments |= {name: comment} | {f"{name}.{column}": text for column, *_, text in own}
    for kind, source, described in _DEFINED:
        for schema, bare, sql, comment in listed(source, f"{described}, comment"):
            if kind == "type":
                full_name = ".".join(map(identifier, (catalog, *path(schema), bare)))
                [[sql]] = connection.execute(f"SELECT typeof(NULL::{full_name})").fetchall()
            name = f"{kind} {named(schema, bare)}"
            definitions[name] = f"{definitions[name]}; {sql}" if name in definitions else sql  # names can repeat
            comments[name] = comment
    definitions |= {f"comment on {name}": text for name, text in comments.items() if text}
    return Layout(dict(sorted(tables.items())), definitions, sql_names, frozenset(computed))


def _collation(definition: str, column: str) -> str:
    """What to add to a column's type, so that rules ignore letter case where the column does."""
    names = "|".join(map(re.escape, (column, identifier(column))))
    declared = rf"[( ]({names}) VARCHAR\b[^,]* COLLATE \"?nocase\"?[ ,)]"
    return _NOCASE if re.search(declared, definition, re.IGNORECASE) else ""


def _has_same_blocks(connection: Connection, before: str, after: str) -> bool:
    """Whether a table has the same blocks in both files, with no rows added, updated or removed through the log."""
    blocks = [
        connection.execute(
            f"SELECT {_STORAGE}, (SELECT count(*) FROM {it}) FROM pragma_storage_info(?)", [it]
        ).fetchall()
        for it in (before, after)
    ]
    return blocks[0] == blocks[1]


def _differing_rows(connection: Connection, table: Table, before: str, after: str) -> tuple[list[Json], list[Json]]:
    """The rows that only the old table has, and those that only the new one has."""
    keys = [f"k{number}" for number in range(len(table.columns))]
    exact = ", ".join(
        f"{_comparable(identifier(column), kind)} AS {key}"
        for key, (column, kind) in zip(keys, table.columns.items(), strict=True)
    )
    old, new = (f"(SELECT row_number() OVER () AS place, {exact} FROM {name})" for name in (before, after))
    # First compare rows by position, which is far quicker than matching all of them by content.
    differs = " OR ".join(f"o.{key} IS DISTINCT FROM n.{key}" for key in keys)
    pairs = f"FROM {old} o POSITIONAL JOIN {new} n WHERE o.place IS NULL OR n.place IS NULL OR {differs}"
    if connection.execute(f"CREATE OR REPLACE TEMP TABLE tbx_unlike AS SELECT o, n {pairs}").fetchall() == [(0,)]:
        return [], []

    def only_in(name: str, side: str, other: str) -> list[Json]:
        numbered = f"SELECT *, row_number() OVER (PARTITION BY {', '.join(keys)}) AS repeat "
        numbered += "FROM (SELECT {0}.* FROM temp.tbx_unlike) WHERE place IS NOT NULL"
        same = " AND ".join(f"a.{key} IS NOT DISTINCT FROM b.{key}" for key in [*keys, "repeat"])
        places = f"SELECT place FROM ({numbered.format(side)}) a ANTI JOIN ({numbered.format(other)}) b ON {same}"
        rows = f"(SELECT *, row_number() OVER () AS tbx_place FROM {name})"
        return _rows(
            connection, f"SELECT * EXCLUDE tbx_place FROM {rows} WHERE tbx_place IN ({places}) ORDER BY tbx_place"
        )

    found = only_in(before, "o", "n"), only_in(after, "n", "o")
    connection.execute("DROP TABLE temp.tbx_unlike")
    return found


def _comparable(column: str, kind: str) -> str:
    """SQL for a column's value, in a form that compares equal only if the stored values are identical."""
    if _EXACT_TYPE.fullmatch(kind):
        return column
    text = f"to_json({column})" if _READ_AS_JSON.search(kind) or "VARIANT" in kind else column
    return f"encode({text}::VARCHAR)"


def _rows(connection: Connection, sql: str, *parameters: object) -> list[Json]:
    """A query's rows as JSON that loses nothing."""
    result = connection.sql(sql, params=parameters or None)
    columns = []
    for place, (name, kind) in enumerate(zip(result.columns, map(str, result.types), strict=True), start=1):
        value = f"to_json(#{place})" if _READ_AS_JSON.search(kind) else f"#{place}"
        columns.append(f"{value}{'::VARCHAR' * bool(_READ_AS_TEXT.search(kind))} AS {identifier(name)}")
    rows = plain_rows(result.project(", ".join(columns)))
    maps = [name for name, kind in zip(result.columns, result.types, strict=True) if "MAP(" in str(kind)]
    return [row | {name: _in_its_order(row[name]) for name in maps} for row in rows] if maps else rows


def _in_its_order(value: Any) -> Any:
    """Preserve the key order of a value that holds a map, by making it JSON text unless its keys are sorted.

    Two dicts that differ only in their order would compare as equal.
    """
    text = json.dumps(value, ensure_ascii=False)
    return value if text == json.dumps(value, ensure_ascii=False, sort_keys=True) else text
