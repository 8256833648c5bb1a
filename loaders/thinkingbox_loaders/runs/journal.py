"""The journal: one line for each trial, appended as it ends. Of several lines for one trial, the last counts."""

import json
import os
import zlib
from collections.abc import Container
from pathlib import Path
from typing import BinaryIO

from thinkingbox_data.errors import InputError, explain, quoted
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.formats import RUNS

JOURNAL = "journal.jsonl"
# Each line and each file states its own version, since a resumed run can hold trials of two. Version 1 states none.
VERSION_KEY = "format_version"

TrialKey = tuple[str, int]

_LARGEST_NUMBER = 2**63 - 1  # that a column holds
_CHECKSUM = b'{"crc32":"%08x",'  # of the rest of the line. If it matches, the slow validation is skipped.
_CHECKSUM_LENGTH = len(_CHECKSUM % 0)


def key_of(row: Json) -> TrialKey:
    return row["task_ref"], row["trial"]


class Journal:
    def __init__(self, folder: Path) -> None:
        self._file = open(folder / JOURNAL, "a+b", buffering=0)  # noqa: SIM115
        with open(folder / JOURNAL, "rb") as lines:
            self._size = sum(len(line) for line in lines if line.endswith(b"\n"))
        self._file.truncate(self._size)  # a line torn by a crash

    def append(self, trial: Trial) -> None:
        fields = (json.dumps(trial.to_row() | {VERSION_KEY: RUNS.current}, separators=(",", ":"))[1:] + "\n").encode()
        line = _CHECKSUM % zlib.crc32(fields) + fields
        try:
            rest = memoryview(line)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError:
            self._file.truncate(self._size)  # a full disk: leave no half line for the next one to join
            raise
        self._size += len(line)

    def sync(self) -> None:
        """Flush to disk, so that the lines survive a power cut. They survive a crash of the process without this."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


class JournalReader:
    """Reads trials from a journal, keeping in memory only where each one's line begins.

    Unless `checked`, a row is not validated beyond its `task_ref` and trial number.
    """

    def __init__(self, file: BinaryIO, task_refs: Container[str] | None, checked: bool) -> None:
        self.offsets: dict[TrialKey, int] = {}
        self._file, self._checked = file, checked
        offset = 0
        for number, line in enumerate(file, start=1):
            if not line.endswith(b"\n"):  # torn, or still being written
                break
            if line.strip():
                try:
                    key = key_of(self._parsed(line))
                except (ValueError, RecursionError) as error:
                    raise InputError(
                        f"{file.name}, line {number}, is not a trial ({explain(error)}). "
                        "Delete that line, and its trial is played again."
                    ) from error
                if task_refs is not None and key[0] not in task_refs:
                    raise InputError(
                        f"{file.name}, line {number}, is a trial of {quoted(key[0])}, which is not one of this run's "
                        "tasks. Delete that line."
                    )
                self.offsets[key] = offset
            offset += len(line)

    def row(self, key: TrialKey) -> Json:
        self._file.seek(self.offsets[key])
        return self._parsed(self._file.readline())

    def _parsed(self, line: bytes) -> Json:
        row = json.loads(line)
        if not isinstance(row, dict) or type(row.get("task_ref")) is not str or type(row.get("trial")) is not int:
            raise ValueError("it lacks a task_ref or a trial number")
        row = RUNS.upgraded("trials", row, RUNS.version(row.get(VERSION_KEY, 1), self._file.name))
        is_intact = line.startswith(_CHECKSUM % zlib.crc32(line[_CHECKSUM_LENGTH:]))
        return row if is_intact or not self._checked else _validated(row)


def _validated(row: Json) -> Json:
    """Validate a row that may have been edited or come from an earlier release, and return it as we would write it."""
    for name, value in row.items():
        if name.endswith("_json") and not isinstance(value, str):
            raise ValueError(f"{quoted(name)} is not text")
    clean = Trial.from_row(row).to_row()
    for name, value in clean.items():
        if isinstance(value, int | float) and not 0 <= value <= _LARGEST_NUMBER:
            raise ValueError(f"{name} is out of range")
        if isinstance(value, str):
            value.encode()  # half a surrogate pair could not be stored
    return clean
