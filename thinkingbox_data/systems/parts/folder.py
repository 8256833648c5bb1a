"""A trial's copy of the scenario's folder, whose files are the rows of the table `(files)`."""

import hashlib
import os
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox.environment import EnvironmentFailure, Records, Table
from thinkingbox_data.systems.engines.originals import PathOriginal
from thinkingbox_data.systems.parts.part import ListedRecords, Part
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Effect

FILES = Table("(files)", {"path": "TEXT", "text": "TEXT", "digest": "TEXT", "size": "INTEGER"}, ("path",))

MAX_FILES = 5_000  # in a scenario's folder. A trial's copy may grow to twice these limits
MAX_BYTES = 200_000_000
MAX_TEXT_BYTES = 1_000_000  # a larger file is known by its digest
# Some file systems tell the time in steps of up to two seconds, and a second write within a step leaves no sign.
_SETTLED_NS = 2_000_000_000


class FolderReader:
    """Reads a folder's files as rows, by path. It follows no link, and reopens only the files that have changed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known: dict[str, tuple[object, Json]] = {}  # each row, with what the file's status was then

    def assume(self, rows: dict[str, Json]) -> None:
        """Fill the cache with the rows that a fresh copy is known to hold, without opening its files."""
        self._known = {path: (_stamp(status), rows[path]) for path, status in entries(self.folder) if path in rows}

    def rows(self) -> dict[str, Json]:
        """The folder's rows, by path. An empty folder is a row too, with a path that ends in a slash."""
        rows, size, settled_before = dict[str, Json](), 0, time.time_ns() - _SETTLED_NS
        for path, status in entries(self.folder):
            size += status.st_size
            if len(rows) >= 2 * MAX_FILES or size > 2 * MAX_BYTES:
                raise EnvironmentFailure(
                    f"The folder has grown past {2 * MAX_FILES:,} files or {2 * MAX_BYTES // 10**6} MB, "
                    "which is the most that is watched."
                )
            stamp, row = self._known.get(path, (None, {}))
            with suppress(FileNotFoundError):  # it was removed meanwhile
                rows[path] = row if stamp == _stamp(status) else self._row(path, status)
                self._known[path] = _stamp(status) if status.st_mtime_ns < settled_before else None, rows[path]
        return rows

    def _row(self, path: str, status: os.stat_result) -> Json:
        place = self.folder / path
        row: Json = dict.fromkeys(FILES.columns) | {"path": os.fsencode(path).decode(errors="backslashreplace")}
        if stat.S_ISLNK(status.st_mode):
            return row | {"digest": f"link to {os.readlink(place)}"}
        if not stat.S_ISREG(status.st_mode):
            return row
        with open(os.open(place, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if status.st_size <= MAX_TEXT_BYTES and (text := text_in(file.read())) is not None:
                return row | {"text": text}
            file.seek(0)
            return row | {"digest": hashlib.file_digest(file, "sha256").hexdigest(), "size": status.st_size}


class FolderPart(Part):
    """A copy at `path` of the folder `template`, which holds `rows`."""

    def __init__(self, template: Path, rows: dict[str, Json], path: Path) -> None:
        self.path = path
        self.placeholders = {"folder": str(path)}
        shutil.copytree(template, path)
        self._reader = FolderReader(path)
        self._reader.assume(rows)
        self._start = self._last = rows

    def owns(self, table: str) -> bool:
        return table == FILES.name

    def changes(self, call: str = "") -> list[Effect]:
        # A folder that began empty keeps its row once it is filled, so that its removal shows as a change.
        still_there = {it: row for it, row in self._start.items() if it.endswith("/") and (self.path / it).is_dir()}
        was, self._last = self._last, self._reader.rows() | still_there
        return [
            Effect(table=FILES.name, key={"path": row["path"]}, before=was.get(path), after=self._last.get(path))
            for path, row in sorted((was | self._last).items())
            if was.get(path) != self._last.get(path) and not self._held_files(path)
        ]

    def start_here(self) -> None:
        self.changes()
        self._start = self._last

    def replace(self, made: Sequence[Effect], recorded: Sequence[Effect]) -> None:
        """Undo the `made` changes and apply the `recorded` ones.

        A file that is known only by its digest cannot be written again, so it stays as the call left it.
        """
        wanted = {it.key["path"]: it.before for it in reversed(made)} | {it.key["path"]: it.after for it in recorded}
        for name, row in sorted(wanted.items(), key=lambda item: item[1] is not None):  # removals first
            place = self._inside(name)
            if name.endswith("/"):
                with suppress(OSError):  # it holds a file by now
                    place.mkdir(parents=True, exist_ok=True) if row else place.rmdir()
            elif row is None:
                place.unlink(missing_ok=True)
            elif row["text"] is not None:
                place.parent.mkdir(parents=True, exist_ok=True)
                place.unlink(missing_ok=True)  # it may be a link
                place.write_bytes(row["text"].encode())
        self.changes()

    def records(self) -> tuple[Records, Records]:
        return files_records(self._start), files_records(self._last)

    def close(self) -> None:
        shutil.rmtree(self.path.parent, ignore_errors=True)

    def _held_files(self, path: str) -> bool:
        """Whether a path is a folder that was not empty at the start. Emptying it shows in its files' rows instead."""
        return path.endswith("/") and path not in self._start and any(it.startswith(path) for it in self._start)

    def _inside(self, name: str) -> Path:
        place = self.path / name
        if not is_plain_path(name) or not place.parent.resolve().is_relative_to(self.path):
            raise EnvironmentFailure(f"The recorded file {quoted(name)} lies outside the trial's folder.")
        return place


class FolderOriginal(PathOriginal):
    """The scenario's own folder. `template` is the copy that was made when it was first read."""

    placeholder = "folder"

    def __init__(self, name: str, path: Path, template: Path) -> None:
        super().__init__(name, path)
        self._reader = FolderReader(self._path)
        self._first = self._reader.rows()
        self._template = template

    def has_changed(self, thorough: bool) -> bool:
        try:
            return self._reader.rows() != self._first
        except EnvironmentFailure:  # it has grown past all limits
            return True

    def keep(self) -> str:
        kept = shutil.copytree(self._template, self._place_to_keep())
        return f"What it held before is kept in {kept}. To restore it, put that folder in its place."


def files_records(rows: dict[str, Json]) -> Records:
    return ListedRecords(FILES, [row for path, row in sorted(rows.items()) if not path.endswith("/")])


def entries(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each file, link and empty folder under `folder`, by its path from there. An empty folder's ends in a slash."""
    waiting = [] if folder.is_symlink() else [""]
    while waiting:
        within = waiting.pop()
        with suppress(FileNotFoundError, NotADirectoryError):  # it was removed meanwhile
            names = os.listdir(folder / within)
            if within and not names:
                yield within, os.lstat(folder / within)
            for name in names:
                with suppress(FileNotFoundError):
                    if stat.S_ISDIR((status := os.lstat(folder / within / name)).st_mode):
                        waiting.append(f"{within}{name}/")
                    else:
                        yield within + name, status


def is_plain_path(name: str) -> bool:
    """Whether a path stays inside the folder that it starts from, links aside."""
    return not name.startswith("/") and ".." not in PurePosixPath(name).parts and "\0" not in name


def text_in(content: bytes) -> str | None:
    """Decode bytes as text. None if they are not UTF-8, or have a null character."""
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def _stamp(status: os.stat_result) -> object:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
