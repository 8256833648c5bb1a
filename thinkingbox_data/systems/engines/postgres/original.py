"""Detects changes to a team's original PostgreSQL database, and can save what it first held."""

import re
import secrets
from urllib.parse import unquote, urlsplit

from thinkingbox_data.systems.engines.database import identifier
from thinkingbox_data.systems.engines.originals import Original
from thinkingbox_data.systems.engines.postgres.database import Postgres

_URL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://[^\s\"']+")
_THIS_MACHINE = ("", "localhost", "127.0.0.1", "::1")
# A session adds its writes to these counts within seconds, and at the latest as it ends.
_SIGNS_OF_WRITES = """
    SELECT tup_inserted, tup_updated, tup_deleted, datid,
           (SELECT array_agg(concat(pid, ' ', coalesce(state_change, clock_timestamp())) ORDER BY pid)
            FROM pg_stat_activity a WHERE a.datid = d.datid AND usename IS NOT NULL)
    FROM pg_stat_database d WHERE datname = %s"""


class PostgresOriginal(Original):
    """A PostgreSQL database. `template` is the copy that was made when it was first read.

    We connect to it only to read it: after a sign of use, or for a thorough check.
    """

    def __init__(self, name: str, template: Postgres) -> None:
        self.name = name
        self._template = template
        self._server = template.server
        self._database = self._server.original_name
        self._signs = self._server.ask(_SIGNS_OF_WRITES, self._database)
        self._first_digests: tuple[str, str] | None = None

    def is_named_in(self, text: str) -> bool:
        return _place(self._server.url(self._database)) in map(_place, _URL.findall(text))

    def has_changed(self, thorough: bool) -> bool:
        if (signs := self._server.ask(_SIGNS_OF_WRITES, self._database)) != self._signs or thorough:
            self._first_digests = self._first_digests or self._template.digests(self._template.name)
            if not signs or self._template.digests(self._database) != self._first_digests:
                return True
            self._signs = signs
        return False

    def keep(self) -> str:
        kept, original = f"tbx_kept_{secrets.token_hex(4)}", identifier(self._database)
        self._server.create(kept, self._template.name)
        self._server.apply_settings(kept)
        return (
            f"What it held before is kept on the same server, as the database {kept}. To restore it, rename "
            f"or drop {original}, and run: ALTER DATABASE {kept} RENAME TO {original}"
        )

    def has_visitors(self) -> bool:
        sql = "SELECT pid FROM pg_stat_activity WHERE datname = %s AND usename IS NOT NULL"
        return bool(self._server.ask(sql, self._database))


def _place(url: str) -> object:
    """The server and the database that a URL names, whoever logs in."""
    try:
        parts = urlsplit(url)
        host = parts.hostname or ""
        return "" if host in _THIS_MACHINE else host, parts.port or 5432, unquote(parts.path)
    except ValueError:
        return url
