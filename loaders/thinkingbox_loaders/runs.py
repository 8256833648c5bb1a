"""A run as its user handles it: scores, trials, one trial in full, and the way to the Hub."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from thinkingbox_data.errors import InputError, explain
from thinkingbox_data.runs import RUN_FORMAT_VERSION, RunInfo
from thinkingbox_data.tasks import Json, Suite, match_task_ref
from thinkingbox_data.trials import Trial
from thinkingbox_loaders import trial_files

if TYPE_CHECKING:
    from datasets import Dataset

INFO_FILE = "run.json"
SUITE_FOLDER = "dataset"  # the tasks as they were played, with the prompts that the rows leave out


class Run:
    """A stored run. It is read afresh each time, so it can be scored while it is going."""

    def __init__(self, folder: Path, name: str | None = None) -> None:
        self.folder = folder
        self.name = name or folder.resolve().name
        self.info = read_info(folder)

    def rows(self, columns: Sequence[str]) -> Iterator[Json]:
        return self._read(columns)

    def iter_trials(self) -> Iterator[Trial]:
        return map(Trial.from_row, self._read(trial_files.SCHEMA.names))

    @property
    def scores(self) -> Json:
        from thinkingbox_metrics.summary import run_scores

        return run_scores(self)

    @property
    def trials(self) -> "Dataset":
        import pyarrow as pa
        from datasets import Dataset

        return Dataset(pa.Table.from_pylist(list(self._read(trial_files.SCHEMA.names)), schema=trial_files.SCHEMA))

    @cached_property
    def suite(self) -> Suite:
        """The tasks that were played."""
        from thinkingbox_loaders.suites import load_suite

        if not (self.folder / SUITE_FOLDER).is_dir():
            raise InputError(f"{self.name} has no {SUITE_FOLDER}/ folder, so its tasks are not known.")
        return load_suite(self.folder / SUITE_FOLDER)

    def trial(self, task_ref: str, trial: int | None = None) -> Trial:
        """One trial. Without a number: the task's first failure, or else its first trial."""
        task_ref = match_task_ref(task_ref, self.info.task_refs or {row["task_ref"] for row in self.rows([])})
        rows = list(self._read(trial_files.SCHEMA.names, task_ref))
        chosen = [row for row in rows if trial in (None, row["trial"])]
        if not chosen:
            played = f"Its trials run from {rows[0]['trial']} to {rows[-1]['trial']}." if rows else "None was played."
            raise InputError(f"{task_ref} has no trial {trial or 0}. {played}")
        return Trial.from_row(min(chosen, key=lambda row: row["passed"]))

    def show(self, task_ref: str, trial: int | None = None) -> None:
        """Print a trial: what went wrong, then the conversation."""
        from thinkingbox_metrics.transcript import trial_text

        print(trial_text(self.trial(task_ref, trial)))

    def database(self, task_ref: str, trial: int | None = None, *, path: str | Path) -> Path:
        """Write the DuckDB file that a trial left behind."""
        from thinkingbox_data.sandbox.rebuild import write_end_state

        record = self.trial(task_ref, trial)
        write_end_state(self.suite, record, Path(path))
        return Path(path)

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Upload the run in one commit, private unless `private=False`. Returns what `load_run` takes to open it."""
        from thinkingbox_loaders.push import push_run

        return push_run(self, repo_id, **options)

    def __repr__(self) -> str:
        from thinkingbox_metrics.summary import summary_text

        return summary_text(self)

    def _repr_html_(self) -> str:
        from thinkingbox_metrics.summary import summary_html

        return summary_html(self)

    def _read(self, columns: Sequence[str], task_ref: str | None = None) -> Iterator[Json]:
        return trial_files.read_rows(self.folder, columns, task_ref)


class ImportedRun(Run):
    """Trials that another harness played, held in memory. `folder` is the file that they came from."""

    def __init__(self, file: Path, trials: Sequence[Json], info: RunInfo, suite: Suite | None = None) -> None:
        self.folder = file
        self.name = file.name
        self.info = info
        self._suite = suite
        self._rows = sorted(trials, key=trial_files.key_of)

    @cached_property
    def suite(self) -> Suite:
        if self._suite is None:
            raise InputError(f"{self.name} does not hold its tasks. Name them with --dataset.")
        return self._suite

    def _read(self, columns: Sequence[str], task_ref: str | None = None) -> Iterator[Json]:
        wanted = ["task_ref", "trial", *columns]
        for row in self._rows:
            if task_ref in (None, row["task_ref"]):
                yield {name: row.get(name, trial_files.BLANK_ROW.get(name)) for name in wanted}


def read_info(folder: Path) -> RunInfo:
    path = folder / INFO_FILE
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format_version"]) > RUN_FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, which needs a newer thinkingbox-data.")
        return RunInfo.model_validate(stored)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a run: it has no {INFO_FILE}.") from None
    except (ValueError, KeyError, TypeError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else repr(error)
        raise InputError(f"{path} is damaged: {cause}") from error
