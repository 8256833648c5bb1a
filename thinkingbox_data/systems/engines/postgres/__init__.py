"""PostgreSQL. Each copy is a database beside the original, on the same server."""

from thinkingbox_data.systems.engines.postgres.database import Postgres
from thinkingbox_data.systems.engines.postgres.original import PostgresOriginal
from thinkingbox_data.systems.engines.postgres.server import PostgresServer

__all__ = ["Postgres", "PostgresOriginal", "PostgresServer"]
