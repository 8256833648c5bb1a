"""Makes and drops databases on a PostgreSQL server."""

import os
import re
import secrets
import threading
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from urllib.parse import quote as percent_encoded
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import quote

from thinkingbox_data.systems.engines.database import DatabaseError, driver_errors, identifier
from thinkingbox_data.systems.engines.postgres.catalog import settings_of
from thinkingbox_data.systems.engines.postgres.shared import SharedState
from thinkingbox_data.systems.engines.postgres.values import Connection, connect

_URL = re.compile(r"(\w+://[^/?]*)/?([^?]*)(.*)", re.DOTALL)
_COPY = "^(tbx_copy_[0-9a-f]{16})_[0-9]+$"  # its first part is the application_name of its owner's connection
_STORED_QUOTED = ("search_path", "temp_tablespaces", "local_preload_libraries", "session_preload_libraries")
_COPIED_AS_FILES = 50_000_000  # bytes; from this size, copying files beats PostgreSQL's default way
_OURS_A_TRIAL = 2  # connections: one that watches, and now and then one that reads or writes
_LEAST_A_SERVER = 2  # connections, since a pool grows once it is used
_FREE_CONNECTIONS = """
    SELECT least(
        current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
            - coalesce(current_setting('reserved_connections', true)::int, 0) - count(*),
        (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user AND NOT rolsuper)
            - count(*) FILTER (WHERE usename = session_user))
    FROM pg_stat_activity WHERE usename IS NOT NULL AND datname IS NOT NULL AND datname !~ %s"""


class PostgresServer:
    """Our connection to the server that a URL names. While it is open, other runs know that our copies are in use."""

    def __init__(self, url: str) -> None:
        parts = _URL.fullmatch(url)
        if not parts or not parts[2] or "dbname=" in parts[3]:
            raise DatabaseError("Name the database in the URL's path, as in postgresql://localhost/shop")
        self._host, self.original_name, self._options = parts[1], unquote(parts[2]), parts[3]
        self._url = url
        self._owner = f"tbx_copy_{secrets.token_hex(8)}"
        self._numbers = count()
        self._copying = threading.RLock()  # a database cannot be copied while anyone is connected to it
        lobby = self.url("template1" if self.original_name == "postgres" else "postgres")
        with driver_errors(psycopg.Error):
            self._connection = connect(lobby, application_name=self._owner, connect_timeout=20)
            self._host = _spelt_out(self._host, conninfo_to_dict(url), self._connection.info)
            self.shared = SharedState(self._connection)
            self.settings = settings_of(self._connection, self.original_name)
            with suppress(psycopg.Error):  # from PostgreSQL 18 on, this copies files by reflink where it can
                self._connection.execute("SET file_copy_method = clone")
        self._drop_abandoned()

    def url(self, name: str) -> str:
        return self._url if name == self.original_name else f"{self._host}/{name}{self._options}"

    def new_copy(self, source: str | None) -> str:
        """Copy one of our copies or, with no source, the original. Returns the new one's name."""
        name = f"{self._owner}_{next(self._numbers)}"
        self.create(name, source or self.original_name)
        # The first copy gets no per-role settings: its digest depends on the search path, and stored runs hold that
        # digest.
        self.apply_settings(name, for_roles=source is not None)
        return name

    def create(self, name: str, source: str) -> None:
        with driver_errors(psycopg.Error), self._copying:
            [[size]] = self._connection.execute("SELECT pg_database_size(%s)", [source])
            has_choice = self._connection.info.server_version >= 150000
            strategy = " STRATEGY FILE_COPY" * (has_choice and size >= _COPIED_AS_FILES)
            self._connection.execute(f"CREATE DATABASE {name} TEMPLATE {identifier(source)}{strategy}")

    def apply_settings(self, name: str, for_roles: bool = True) -> None:
        """Give a copy the original's settings, such as its search_path, which PostgreSQL does not copy."""
        for role, text in self.settings:
            setting, _, value = text.partition("=")
            spelt = re.sub('(?<![^ ,])""(?![^,])', "''", value) if setting in _STORED_QUOTED else quote(value)
            whose = f"ROLE {role} IN DATABASE" if role else "DATABASE"
            if for_roles or not role:
                # We may lack the right to change another role's settings. `lost_settings` reports those.
                ignored = [psycopg.errors.InsufficientPrivilege] * bool(role)
                with driver_errors(psycopg.Error), suppress(*ignored):
                    self._connection.execute(f"ALTER {whose} {name} SET {identifier(setting)} = {spelt}")

    def lost_settings(self, name: str) -> list[tuple[str | None, str]]:
        """The original's settings that we could not give to a copy."""
        with driver_errors(psycopg.Error):
            given = settings_of(self._connection, name)
        return [setting for setting in self.settings if setting not in given]

    @contextmanager
    def visit(self, name: str) -> Iterator[Connection]:
        """Connect to a database that copies are made from. Copying waits until the block ends."""
        with driver_errors(psycopg.Error), self._copying, closing(connect(self.url(name))) as connection:
            yield connection

    def most_open_trials(self) -> int:
        [[free]] = self.ask(_FREE_CONNECTIONS, f"^{self._owner}_")
        return max(1, int(free) // (_OURS_A_TRIAL + _LEAST_A_SERVER))

    def ask(self, sql: str, *parameters: object) -> list[tuple[int, ...]]:
        with driver_errors(psycopg.Error):
            return self._connection.execute(sql, parameters).fetchall()

    def drop(self, name: str) -> None:
        with suppress(psycopg.Error):  # another role's, or the server is gone: a later run drops it
            self._connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    def close(self) -> None:
        self._drop_abandoned(self._owner)
        self._connection.close()

    def _drop_abandoned(self, owner: str = "") -> None:
        with suppress(psycopg.Error):
            abandoned = self._connection.execute(
                "SELECT datname FROM pg_database WHERE datname ~ %(copy)s AND NOT EXISTS (SELECT FROM pg_stat_activity "
                "WHERE application_name = substring(pg_database.datname FROM %(copy)s) AND application_name <> %(us)s)",
                {"copy": _COPY, "us": owner},
            )
            for [name] in abandoned.fetchall():
                self.drop(name)


def _spelt_out(start: str, named: Container[str], reached: psycopg.ConnectionInfo) -> str:
    """Add to the start of a URL any role, host and port that came from our environment, as through PGPORT.

    A team's server gets none of our variables. With the URL as written, it would connect somewhere else.
    """
    chosen = {
        part: percent_encoded(str(getattr(reached, part)), safe="")
        for part in ("user", "host", "port")
        if part not in named and os.environ.keys() & {f"PG{part.upper()}", "PGSERVICE"}
    }
    scheme, _, authority = start.partition("://")
    user, _, address = authority.rpartition("@")
    user = chosen.get("user", user)
    if "host" in chosen:
        address = (f"[{reached.host}]" if ":" in reached.host else chosen["host"]) + address
    if "port" in chosen:
        address = ",".join(f"{host}:{chosen['port']}" for host in address.split(","))
    return f"{scheme}://{user}{'@' * bool(user)}{address}"
