"""Detects changes to a team's original during a run, and can save what it first held."""

import hashlib
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from thinkingbox_data.systems.engines import LOGS, kind_of
from thinkingbox_data.systems.engines.database import DatabaseError, without_twins
from thinkingbox_data.systems.engines.file_database import FileDatabase, Stamp, removing, stamp

_ABSOLUTE_PATH = re.compile(r"(?:^|(?<=[=:]))/[^?]*")  # as in --db=/srv/shop.db or sqlite:////srv/shop.db?mode=rw


class Original(ABC):
    """A team's own database or folder, which no trial should write to. Its `Guard` asks it one thing at a time."""

    name: str  # as the scenario gives it
    placeholder = "database"  # what leads to a trial's copy of it

    @abstractmethod
    def is_named_in(self, text: str) -> bool:
        """Whether a setting holds its absolute path or its URL."""

    @abstractmethod
    def has_changed(self, thorough: bool) -> bool:
        """Whether its content differs from what was first read.

        Unless `thorough`, the content is compared only if a cheap check shows signs of a write.
        """

    @abstractmethod
    def keep(self) -> str:
        """Save the content as it was first read, to outlast the run.

        Returns advice on where it is and how to restore it.
        """

    def has_visitors(self) -> bool:
        """Whether anybody is connected to it. Only a database's server can tell."""
        return False


class PathOriginal(Original):
    """An original that is a file or a folder."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self._path = path.resolve()

    def is_named_in(self, text: str) -> bool:
        paths = [os.path.realpath(path) for path in _ABSOLUTE_PATH.findall(text) if "\0" not in path]
        return any(Path(path).is_relative_to(self._path) for path in paths)

    def _place_to_keep(self) -> Path:
        """A new path for what it first held: beside it if possible, since a restart may clear the temporary folder."""
        folder = self._path.parent if os.access(self._path.parent, os.W_OK) else None
        return Path(tempfile.mkdtemp(prefix="first-reading-", dir=folder), self._path.name)


class FileOriginal(PathOriginal):
    """A database file or a dump. `template` is the copy that was made when it was first read."""

    def __init__(self, name: str, path: Path, template: FileDatabase) -> None:
        super().__init__(name, path)
        self._template = template
        self._kind = kind_of(self._path) or "dump"
        self._stamp = self._look()
        self._digest = self._file_digest()
        if self._kind == "dump":
            self._dump = Path(shutil.copy(self._path, tempfile.mkdtemp(dir=template.path.parent.parent)))

    def is_named_in(self, text: str) -> bool:
        return self._kind != "dump" and super().is_named_in(text)  # a server can only read a dump

    def has_changed(self, thorough: bool) -> bool:
        if (now := self._look()) != self._stamp or thorough:
            if now is None or (self._file_digest() != self._digest and self._has_other_content()):
                return True
            self._stamp = now
        return False

    def keep(self) -> str:
        kept = self._place_to_keep()
        if self._kind == "dump":
            shutil.copy(self._dump, kept)
        else:
            self._template.save(kept)
        logs = " or ".join(self._path.name + log for log in LOGS[self._kind])
        steps = f"stop what has it open, delete any {logs}, and " if logs else ""
        return f"What it held before is kept in {kept}. To restore it, {steps}copy that file over it."

    def _look(self) -> Stamp | None:
        with suppress(FileNotFoundError):
            return stamp(self._path, LOGS[self._kind])
        return [] if self._path.exists() else None  # a log may go at any moment

    def _file_digest(self) -> list[bytes]:
        digests = []
        for suffix in ("", *LOGS[self._kind]):
            with suppress(FileNotFoundError), open(f"{self._path}{suffix}", "rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
        return digests

    def _has_other_content(self) -> bool:
        """Whether the rows or the schema differ.

        The bytes cannot tell, since even a reader may merge a log into the file.
        """
        if self._kind == "dump":
            return True
        try:
            with removing(self._template.copy_from(self._path)) as copy:
                return any(any(without_twins(it.gone, it.come)) for it in copy.since(self._template))
        except DatabaseError:
            return True
