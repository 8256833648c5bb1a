"""A run's folder, held for writing by one process at a time."""

import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from thinkingbox_data.errors import InputError
from thinkingbox_data.runs import RunInfo
from thinkingbox_data.systems.scenario_files import file_digest
from thinkingbox_data.tasks import Json, Suite
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.datasets.cards import CARD, card_text, config
from thinkingbox_loaders.datasets.writing import write_dataset
from thinkingbox_loaders.files import PARTIAL, is_run, refuse_part_of_a_run, staged, user_path, write_text
from thinkingbox_loaders.runs import ledger, trial_files
from thinkingbox_loaders.runs.journal import JOURNAL, Journal
from thinkingbox_loaders.runs.stored import INFO_FILE, SUITE_FOLDER, StoredRun, read_info, write_info
from thinkingbox_metrics.text.card import card_body

_LOCK = ".lock"
_SCRATCH = ".scratch"


class RunFolder:
    """Locks a run's folder and writes trials to it.

    If anything was written, the parquet file and the card are brought up to date when the `with` block ends, however it
    ends.
    """

    def __init__(self, path: Path) -> None:
        self.path = user_path(path)
        self.scratch = self.path / _SCRATCH
        self._lock = FileLock(self.path / _LOCK, timeout=0, thread_local=False)
        self._journal: Journal | None = None
        self._unwritten: deque[Trial] = deque()
        self._is_changed = False
        self._syncer = ThreadPoolExecutor(1)
        self._sync: Future[None] | None = None

    def __enter__(self) -> Self:
        check_run_folder(self.path)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"Another process is writing to {self.path}. Let it finish, or use another --out."
            ) from None
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"Cannot write in {self.path}: {error.strerror}. Use another --out.") from error
        for left in (self.scratch, *self.path.glob(f"{PARTIAL}*"), *self.path.glob(f"data/{PARTIAL}*")):
            shutil.rmtree(left, ignore_errors=True)  # of a run that was killed
        self.scratch.mkdir(exist_ok=True)
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._syncer.shutdown()
            shutil.rmtree(self.scratch, ignore_errors=True)  # first, since that frees space on a full disk
            if self._is_changed and (self.path / INFO_FILE).exists():
                self._publish()
        finally:
            self._close_journal()
            self._lock.release()

    @property
    def info(self) -> RunInfo:
        return read_info(self.path)

    def write_info(self, info: RunInfo) -> None:
        self._is_changed = True
        write_info(self.path, info)

    def write_suite(self, suite: Suite) -> None:
        with staged(self.path / SUITE_FOLDER) as new:
            write_dataset(suite, new)

    def append(self, trial: Trial) -> None:
        """Add a trial, or replace the stored one with the same `task_ref` and number.

        If the write fails twice, this raises, but keeps the trial and tries again when the `with` block ends.
        """
        self._is_changed = True
        self._unwritten.append(trial)
        with suppress(OSError):
            self._write_waiting()
        self._write_waiting()
        if self._journal and (self._sync is None or self._sync.done()):
            self._sync = self._syncer.submit(self._journal.sync)

    def rows(self, columns: Sequence[str]) -> Iterator[Json]:
        return trial_files.read_rows(self.path, columns, planned=self._planned())

    def errored_trials(self) -> Iterator[Trial]:
        return (Trial.from_row(row) for row in trial_files.read_rows(self.path) if row["status"] == "error")

    def _planned(self) -> list[str]:
        return self.info.task_refs if (self.path / INFO_FILE).exists() else []

    def _write_waiting(self) -> None:
        while self._unwritten:
            self._journal = self._journal or Journal(self.path)
            self._journal.append(self._unwritten[0])
            self._unwritten.popleft()

    def _close_journal(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None

    def _compact(self) -> None:
        self._close_journal()
        trial_files.compact(self.path, self._planned())

    def _publish(self) -> None:
        try:
            self._write_waiting()
        except OSError:
            self._compact()  # the parquet file takes a fraction of the journal's room
            self._write_waiting()
        self._compact()
        ledger.drop_settled(self.path)
        digest = file_digest(self.path / trial_files.PARQUET)
        front_matter = {"configs": [config("default", trial_files.PARQUET, digest)]}
        write_text(self.path / CARD, card_text(front_matter, card_body(StoredRun(self.path))))


def is_run_or_empty(path: Path) -> bool:
    return not path.exists() or is_run(path) or (path.is_dir() and all(map(_is_safe_beside_a_run, path.iterdir())))


def has_trials(path: Path) -> bool:
    return next(trial_files.read_rows(path, []), None) is not None


def _is_safe_beside_a_run(entry: Path) -> bool:
    """Whether a folder with this entry still counts as empty, as with the log of `tbx run --out DIR > DIR/run.log`."""
    if entry.name == _SCRATCH:  # it would be cleared
        return entry.is_dir() and not any(entry.iterdir())
    if entry.name == _LOCK or entry.match("vllm-*.log") or entry.match("transformers-*.log"):  # it would be written to
        return entry.is_file() and not entry.stat().st_size
    return entry.name.startswith(".") or entry.suffix == ".log"


def check_run_folder(path: Path) -> None:
    """Refuse a folder that a run may not be written to."""
    refuse_part_of_a_run(path)
    if not is_run_or_empty(path):
        if (path / trial_files.PARQUET).exists() or (path / JOURNAL).exists():
            read_info(path)  # it says what is wrong with a run that is damaged
        raise InputError(f"{path} is neither empty nor a run. Name another folder with --out.")
