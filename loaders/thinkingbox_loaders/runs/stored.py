"""Reads a run from its folder, and writes its `run.json`."""

import json
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from thinkingbox_data.errors import InputError, explain
from thinkingbox_data.runs import RunInfo
from thinkingbox_data.tasks import Json, Suite
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.datasets.folder import DatasetFolder
from thinkingbox_loaders.files import INFO_FILE as INFO_FILE
from thinkingbox_loaders.files import write_text
from thinkingbox_loaders.formats import RUNS
from thinkingbox_loaders.redaction import Scrubber
from thinkingbox_loaders.redaction.stored_runs import error_scrubber, harmless_info
from thinkingbox_loaders.runs import ledger, trial_files
from thinkingbox_metrics.score_types import Scores
from thinkingbox_metrics.scores import run_scores

SUITE_FOLDER = "dataset"  # the tasks as they were played, with the prompts that the rows leave out
SYSTEM_PROMPT_FILE = "system_prompt.txt"  # a copy of that setting, for the command that repeats the run


def read_info(folder: Path) -> RunInfo:
    path = folder / INFO_FILE
    try:
        stored = json.loads(path.read_bytes())
        return RunInfo.model_validate(RUNS.upgraded("info", stored, RUNS.version(stored["format_version"], path)))
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a run: it has no {INFO_FILE}.") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else repr(error)
        raise InputError(f"{path} is damaged: {cause}") from error


class StoredRun:
    """A run in a folder. Its trials are read afresh each time, so it can be scored while it is still being played."""

    _scrubber: Scrubber | None = None

    def __init__(self, folder: Path, name: str | None = None) -> None:
        self.folder = folder
        self.name = name or folder.resolve().name
        self.info = read_info(folder)

    def rows(self, columns: Sequence[str], task_ref: str | None = None) -> Iterator[Json]:
        rows = trial_files.read_rows(self.folder, columns, task_ref, planned=self.info.task_refs)
        if self._scrubber and "error" in columns:
            return (row | {"error": self._scrubber.json(row["error"])} for row in rows)
        return rows

    def for_sharing(self) -> Self:
        """The same run, without whatever an earlier format version stored that may be a secret."""
        shared = copy(self)
        shared.info, shared._scrubber = harmless_info(self.info), error_scrubber(self.info)
        return shared

    def unchecked_rows(self) -> Iterator[Json]:
        """Whole rows exactly as stored, for an audit.

        This includes rows that are repeated, damaged or of an unknown task.
        """
        if self.folder.is_dir():
            return trial_files.read_rows(self.folder, checked=False)
        return self.rows(trial_files.SCHEMA.names)

    def iter_trials(self, task_ref: str | None = None) -> Iterator[Trial]:
        return map(self._trial_of, self.rows(trial_files.SCHEMA.names, task_ref))

    def _trial_of(self, row: Json) -> Trial:
        try:
            return Trial.from_row(row)
        except (ValueError, RecursionError) as error:
            cause = explain(error)
            raise InputError(f"{self.name}: trial {row['trial']} of {row['task_ref']} is damaged: {cause}") from error

    @property
    def unfinished_cost_usd(self) -> float:
        """The cost so far of trials that are still open or were cut short.

        It moves into each trial's cost once stored.
        """
        return sum(bill.cost_usd or 0 for bills in ledger.unsettled(self.folder).values() for bill in bills)

    @property
    def scores(self) -> Scores:
        return run_scores(self)

    @cached_property
    def suite(self) -> Suite:
        """The tasks that were played."""
        folder = self.folder.resolve() / SUITE_FOLDER
        if not folder.is_dir():
            raise InputError(f"{self.name} has no {SUITE_FOLDER}/ folder, so its tasks are not known.")
        return DatasetFolder(folder).suite(str(folder))


def write_info(folder: Path, info: RunInfo) -> None:
    current = info.model_copy(update={"format_version": RUNS.current})
    write_text(folder / INFO_FILE, current.model_dump_json(indent=2) + "\n")
    if isinstance(prompt := info.settings.get("system_prompt"), str):
        write_text(folder / SYSTEM_PROMPT_FILE, prompt)
