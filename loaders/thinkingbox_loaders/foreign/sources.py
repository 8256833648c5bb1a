"""Tells from its content which harness wrote a file, and reads it. A file or a folder may hold several runs."""

from collections.abc import Callable, Iterator
from pathlib import Path

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json
from thinkingbox_loaders.foreign import table_files
from thinkingbox_loaders.foreign.attempts import ResultsFile
from thinkingbox_loaders.foreign.harnesses import harbor, inspect_ai, promptfoo, tau, terminal_bench, verifiers
from thinkingbox_loaders.foreign.harnesses.common import SavedFile
from thinkingbox_loaders.foreign.outcome_tables import read_outcome_table
from thinkingbox_loaders.foreign.reading import Reading
from thinkingbox_loaders.foreign.reference import reader as reference
from thinkingbox_loaders.foreign.texts import Records, is_json, json_records, read_results_text
from thinkingbox_loaders.run import ImportedRun

Reader = Callable[[SavedFile], ResultsFile]

# Each harness's name and reader, with the sets of keys by which a file's first record is known to be its own.
_HARNESSES: list[tuple[str, Reader, list[set[str]]]] = [
    (tau.TAU, tau.read_tau, [{"task_id", "reward", "traj"}]),
    (tau.TAU2, tau.read_tau2, [{"info", "simulations"}, {"info", "simulation_index"}, {"info", "tasks", "timestamp"}]),
    (inspect_ai.NAME, inspect_ai.read_json_log, [{"eval", "status"}, {"eval", "samples"}]),
    ("verifiers", verifiers.read_rollouts, [{"example_id", "reward"}, {"prompt", "completion", "reward"}]),
    ("verifiers", verifiers.read_episodes, [{"task", "traces"}]),
    (terminal_bench.NAME, terminal_bench.read_results, [{"results", "accuracy"}, {"results", "n_resolved"}]),
    ("Harbor", harbor.read_job, [{"n_total_trials", "stats"}]),
    ("promptfoo", promptfoo.read_output, [{"results", "evalId"}, {"results", "stats", "version"}]),
    ("promptfoo", promptfoo.read_lines, [{"success", "testCase", "promptIdx"}]),
]
_FOLDER_FILES = ("results.json", "results.jsonl", "traces.jsonl", "result.json")
_FOLDER_DEPTH = 3  # as in outputs/evals/ENV--MODEL/ID/ of verifiers


def read_file(path: Path, reading: Reading, dataset: str | Path | None = None) -> list[ImportedRun]:
    if reference.is_reference_output(path):
        return [reference.read_reference_output(path, dataset)]
    with open(path, "rb") as file:
        start = file.read(4)
    layout = table_files.ColumnRoles(reading)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return inspect_ai.read_eval_log(path, reading).runs(reading)
    if start == b"PAR1":
        rows = table_files.parquet_rows(path, layout)
    elif not is_json(text := read_results_text(path)):
        rows = table_files.csv_rows(path, text, layout)
    else:
        records = json_records(path, text)
        is_table = layout.fits(_first(records)) or table_files.ColumnRoles(Reading()).fits(_first(records))
        if not is_table and (results := _harness_results(path, records, reading)):
            return results.runs(reading)
        rows = table_files.json_rows(path, records, layout)
    return read_outcome_table(path, rows, layout).runs(reading)


def read_folder(folder: Path, reading: Reading) -> list[ImportedRun]:
    """Read the results that known harnesses saved in a folder. A table is read only when it is named itself."""
    recordings = []
    for path in _saved_files(folder, _FOLDER_DEPTH):
        if path.suffix == ".eval":
            recordings.append(inspect_ai.read_eval_log(path, reading))
            continue
        try:
            records = json_records(path, read_results_text(path))
        except InputError as error:
            say(f"Left out: {error}")
            continue
        if results := _harness_results(path, records, reading):
            recordings.append(results)
    for empty in (recording for recording in recordings if not recording.attempts):
        say(f"Left out: {empty.file} has no trials.")
    joined = terminal_bench.join_repeats([recording for recording in recordings if recording.attempts])
    return [run for recording in joined for run in recording.runs(reading)]


def _saved_files(folder: Path, depth: int) -> Iterator[Path]:
    if main := next((folder / name for name in _FOLDER_FILES if (folder / name).is_file()), None):
        yield main
        return
    for entry in sorted(folder.iterdir()):
        if entry.is_dir() and depth and not entry.name.startswith("."):
            yield from _saved_files(entry, depth - 1)
        elif entry.is_file() and (entry.suffix == ".eval" or (entry.suffix == ".json" and depth == _FOLDER_DEPTH)):
            yield entry


def _first(records: Records) -> Json:
    return records[0][1] if records and isinstance(records[0][1], dict) else {}


def _harness_results(path: Path, records: Records, reading: Reading) -> ResultsFile | None:
    """Read a file as the harness that wrote it saves them. Returns None if no harness that we know did."""
    first = _first(records)
    if isinstance(inner := first.get("results"), dict) and {"results", "stats"} <= inner.keys():
        return promptfoo.read_output(SavedFile("promptfoo", path, records, reading))
    for harness, read, key_sets in _HARNESSES:
        if any(keys <= first.keys() for keys in key_sets):
            return read(SavedFile(harness, path, records, reading))
    return None
