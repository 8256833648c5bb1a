"""One of our copies on a PostgreSQL server."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg.sql import quote

from thinkingbox_data.sandbox.environment import Table
from thinkingbox_data.systems.engines.database import Database, Layout, Watch, column_list, driver_errors, plain_rows
from thinkingbox_data.systems.engines.postgres.catalog import OUR_TRIGGER, more_definitions, read_layout
from thinkingbox_data.systems.engines.postgres.server import PostgresServer
from thinkingbox_data.systems.engines.postgres.values import EXACT_OUTPUT, Connection, connect, exact_rows, input_text
from thinkingbox_data.systems.engines.postgres.watch import PostgresWatch
from thinkingbox_data.systems.engines.sqlite import SQLite
from thinkingbox_data.tasks import Json, json_digest

_SUM_OF_ROWS = "SELECT count(*), sum(('x' || left(md5(ROW(t.*)::text), 15))::bit(60)::bigint)::text FROM {} t"
# The triggers and rules that would fire in this session, and how each is switched on.
_FIRING = f"""
    SELECT id::regclass::text, what, CASE fires WHEN 'O' THEN '' WHEN 'A' THEN 'ALWAYS' ELSE 'REPLICA' END FROM (
        SELECT tgrelid, 'TRIGGER ' || quote_ident(tgname), tgenabled FROM pg_trigger
        WHERE NOT tgisinternal AND tgname <> '{OUR_TRIGGER}'
        UNION ALL SELECT ev_class, 'RULE ' || quote_ident(rulename), ev_enabled FROM pg_rewrite
    ) it(id, what, fires) JOIN pg_class c ON c.oid = id
    WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND fires::text IN (
        'A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)"""
# For each thing that we cannot watch: SQL for the names of those that the database has, and what to say of them.
_UNWATCHED = {
    "SELECT ftrelid::regclass::text FROM pg_foreign_table": (
        "The rows of the foreign table {} are kept elsewhere, so they are neither copied nor watched. "
        "A trial that writes to them changes the real ones."
    ),
    "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'm'": (
        "The rows of the materialized view {} are not watched, so a refresh counts as no change."
    ),
    "SELECT extname FROM pg_extension WHERE extname ~ '^(dblink|http|pg_net|pg_cron|pl.+u)$'": (
        "The extension {} lets SQL act outside the database, where nothing is watched."
    ),
    "SELECT '' FROM pg_largeobject_metadata WHERE NOT has_table_privilege('pg_largeobject', 'SELECT') LIMIT 1": (
        "Large objects are not watched, since your role may not read pg_largeobject."
    ),
}


class Postgres(Database):
    suffix = SQLite.suffix
    _ROW_ID = "tableoid, ctid"

    def __init__(self, server: PostgresServer, source: str | None) -> None:
        """Make a copy of the database named `source` or, with none, of the original."""
        self.name = server.new_copy(source)
        self.address = server.url(self.name)
        self.server = server
        self._source = source

    def layout(self) -> Layout:
        with self._connect() as connection:
            return read_layout(connection)

    def query(self, sql: str, *parameters: object) -> list[Json]:
        with self._connect() as connection:
            connection.execute(f"{EXACT_OUTPUT}; SET default_transaction_read_only = on")
            return plain_rows(connection.execute(sql, parameters or None))

    def run(self, script: str) -> None:
        with self._connect() as connection:
            connection.execute(script)

    def copy(self) -> "Postgres":
        return Postgres(self.server, self.name)

    def watch(self, twin: Self) -> Watch:
        # Only the database that this one was copied from has each row in the same place.
        source = partial(self.server.visit, twin.name) if twin.name == self._source else None
        return PostgresWatch(self.address, self.server.shared, source)

    def digest(self) -> str:
        with self.server.visit(self.name) as connection:
            return _tables_digest(connection)

    def definitions_digest(self) -> str:
        with self.server.visit(self.name) as connection:
            return json_digest([more_definitions(connection), self.server.settings])

    def digests(self, name: str) -> tuple[str, str]:
        """Digests of a database's tables and of its other definitions, which no setting or role's name affects."""
        with self.server.visit(name) as connection:
            connection.execute(
                f"{EXACT_OUTPUT}; SET search_path = ''; SET IntervalStyle = postgres; SET ROLE NONE; "
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            )
            return _tables_digest(connection), json_digest(more_definitions(connection))

    def unwatched(self) -> list[str]:
        with self.server.visit(self.name) as connection:
            names = {words: sorted(it for [it] in connection.execute(sql)) for sql, words in _UNWATCHED.items()}
        found = [words.format(", ".join(some)) for words, some in names.items() if some]
        if any(role for role, _ in self.server.settings):
            copy = self.copy()
            lost = self.server.lost_settings(copy.name)
            copy.remove()
            found += [
                f"Trials lack the {setting.partition('=')[0]} that the role {role} has in this database, since your "
                "role may not set it."
                for role, setting in lost
            ]
        return found

    def most_open_trials(self) -> int:
        return self.server.most_open_trials()

    def save(self, path: Path) -> None:
        """Write the rows to a SQLite file, which needs no server to open."""
        path.unlink(missing_ok=True)
        file = SQLite(path.resolve())
        with self._connect() as connection:
            connection.execute(EXACT_OUTPUT)
            for table in (layout := read_layout(connection)).tables.values():
                rows = connection.execute(f"SELECT {column_list(table)} FROM {layout.own_rows(table.name)}")
                file.add_table(table, exact_rows(rows))

    def remove(self) -> None:
        self.server.drop(self.name)

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        with driver_errors(psycopg.Error), closing(connect(self.address)) as connection:
            yield connection

    @contextmanager
    def _without_triggers(self) -> Iterator[Callable[[str], object]]:
        with self._connect() as connection:
            connection.execute(EXACT_OUTPUT)
            with suppress(psycopg.errors.InsufficientPrivilege):  # this stops cascades too, and needs no lock
                connection.execute("SET session_replication_role = replica")
            firing = connection.execute(_FIRING).fetchall()
            for table, what, _ in firing:
                connection.execute(f"ALTER TABLE ONLY {table} DISABLE {what}")
            try:
                yield driver_errors(psycopg.Error)(connection.execute)
            finally:
                for table, what, when in firing:
                    connection.execute(f"ALTER TABLE ONLY {table} ENABLE {when} {what}")

    def _literal(self, layout: Layout, table: Table, column: str, value: Any) -> str:
        kind = table.columns[column]
        return f"{quote(None if value is None else input_text(value, kind))}::{kind}"

    def _insert(self, table: str, columns: str, values: str) -> str:
        return f"INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE VALUES ({values})"

    def _same(self, column: str, literal: str) -> str:
        return f'{column}::text COLLATE "C" IS NOT DISTINCT FROM {literal}::text'  # some types have no equality


def _tables_digest(connection: Connection) -> str:
    """A digest of the tables and their rows, in any order. Stored runs hold it, so it must not change."""
    layout = read_layout(connection)
    sums = [connection.execute(_SUM_OF_ROWS.format(name)).fetchall() for name in layout.sql_names.values()]
    return json_digest([layout.definitions, sums])
