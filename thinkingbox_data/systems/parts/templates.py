"""Reads a scenario's originals once, and makes each trial's parts from that reading, so that all trials start alike."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from anyio.from_thread import start_blocking_portal

from thinkingbox_data.errors import InputError, import_extra, quoted
from thinkingbox_data.grading.changes import Names
from thinkingbox_data.sandbox.environment import Records, Table
from thinkingbox_data.systems.engines import LOGS, is_postgres, kind_of
from thinkingbox_data.systems.engines.database import Database, DatabaseError
from thinkingbox_data.systems.engines.duck import DuckDB
from thinkingbox_data.systems.engines.file_database import FileDatabase
from thinkingbox_data.systems.engines.originals import FileOriginal, Original
from thinkingbox_data.systems.engines.sqlite import SQLite
from thinkingbox_data.systems.masking import variable_values
from thinkingbox_data.systems.parts.database import DatabasePart
from thinkingbox_data.systems.parts.folder import FolderPart, FolderReader, files_records, is_plain_path
from thinkingbox_data.systems.parts.part import ListedRecords, Part
from thinkingbox_data.systems.placeholders import fill
from thinkingbox_data.systems.scenario_files import ScenarioFiles, folder_files
from thinkingbox_data.tasks import Json, Scenario, Task

if TYPE_CHECKING:
    from thinkingbox_data.systems.engines.postgres import Postgres

_REQUEST_COLUMNS = {"method": "TEXT", "path": "TEXT", "query": "JSON", "body": "JSON"}
_MAIL_COLUMNS = dict.fromkeys(("from", "to", "subject", "body", "html"), "TEXT") | {"attachments": "JSON"}
_AGE_SECONDS = 60  # how far the folder's files are backdated, so that any write changes a file's time


class Templates:
    """The first copy of each of a scenario's originals, from which trials are copied.

    Each is read when it is first needed, and freed by `cleanup`.
    """

    def __init__(self, scenario: Scenario, files: ScenarioFiles, cleanup: ExitStack) -> None:
        self.scenario = scenario
        self.files = files
        self._cleanup = cleanup
        self.service_tables = {
            name: Table(name, _MAIL_COLUMNS if service == "smtp" else _REQUEST_COLUMNS)
            for name, service in scenario.services.items()
        }
        self._thread = cleanup.enter_context(start_blocking_portal()) if self.service_tables else None

    @property
    def database(self) -> Database | None:
        if not self.scenario.database:
            return None
        return self._postgres if is_postgres(self.scenario.database) else self._database_file

    def database_original(self) -> Original:
        """Start to watch the team's own database for changes."""
        if is_postgres(name := self.scenario.database):
            from thinkingbox_data.systems.engines.postgres import PostgresOriginal

            return PostgresOriginal(name, self._postgres)
        return FileOriginal(name, self.files.home.paths[name], self._database_file)

    @cached_property
    def folder(self) -> Path | None:
        scenario = self.scenario
        if not scenario.folder:
            return None
        folder, files = self.files.scratch.new_folder(), folder_files(scenario)
        for path in (*files, *scenario.empty_folders):
            if not is_plain_path(path):
                raise InputError(f"{quoted(path)} lies outside the folder.")
        for path in scenario.empty_folders:
            (folder / path).mkdir(parents=True, exist_ok=True)
        for path, name in files.items():
            self.files.copy(name, folder / path)
            os.utime(folder / path, (time.time() - _AGE_SECONDS,) * 2)
        return folder

    def parts(self, task: Task, values: Json) -> Iterator[Part]:
        """Make a trial's parts, one by one. The database comes last, since it owns whatever table no other does."""
        for name, service in self.scenario.services.items():
            yield self._service(name, service, task, values)
        if self.folder:
            name = Path(self.scenario.folder).name
            yield FolderPart(self.folder, self._folder_rows, self.files.scratch.new_folder() / name)
        if self.database:
            yield DatabasePart(self.database, task.setup, Names(self.scenario.ignore).has)

    def other_records(self) -> list[Records]:
        """The tables beside the database, as every trial finds them."""
        files = [files_records(self._folder_rows)] if self.folder else []
        return [*files, *(ListedRecords(table, []) for table in self.service_tables.values())]

    def _service(self, name: str, service: object, task: Task, values: Json) -> Part:
        assert self._thread
        if isinstance(service, list):
            from thinkingbox_data.systems.parts.http import HttpPart

            return HttpPart(self.service_tables[name], self._thread, [*task.routes.get(name, ()), *service], values)
        from thinkingbox_data.systems.parts.mail import MailPart

        return MailPart(self.service_tables[name], self._thread)

    @cached_property
    def _postgres(self) -> "Postgres":
        import_extra("psycopg", "postgres")
        from thinkingbox_data.systems.engines.postgres import Postgres, PostgresServer

        url = fill(self.scenario.database, {}, variable_values(self.files.home))
        with ExitStack() as cleanup:
            copy = Postgres(cleanup.enter_context(closing(PostgresServer(url))), None)
            self._cleanup.push(cleanup.pop_all())
        return copy

    @cached_property
    def _folder_rows(self) -> dict[str, Json]:
        return FolderReader(self.folder).rows() if self.folder else {}

    @cached_property
    def _database_file(self) -> FileDatabase:
        name = self.scenario.database
        if name not in self.scenario.files:
            raise InputError(f"{name} is neither a PostgreSQL URL nor one of the scenario's files.")
        self.files.copy(name, path := self.files.scratch.new_folder() / Path(name).name)
        if not (kind := kind_of(path)):
            raise InputError(f"{name} is not a SQLite or DuckDB file, nor a .sql dump.")
        if kind == "dump":
            return _loaded(path)
        for log in LOGS[kind]:
            if name + log in self.scenario.files:
                self.files.copy(name + log, Path(f"{path}{log}"))
        database = SQLite(path) if kind == "sqlite" else DuckDB(path)
        database.run("")  # merges the logs into the file
        return database


def _loaded(dump: Path) -> SQLite:
    database = SQLite(dump.with_suffix(SQLite.suffix))
    try:
        database.load(dump.read_bytes().decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{dump.name} is not UTF-8 text. Save the file as UTF-8.") from None
    except DatabaseError as error:
        raise InputError(
            f"{dump.name}, {error}. A dump is loaded into SQLite: restore one of PostgreSQL there, and give its URL."
        ) from error
    return database
