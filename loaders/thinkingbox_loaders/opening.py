"""`tb.load_run` and `tb.load_runs`: runs from a folder, from the Hub, or from another harness's files."""

import re
from collections.abc import Iterable
from pathlib import Path

from thinkingbox_data.errors import InputError, quoted, unknown
from thinkingbox_loaders.files import INFO_FILE, user_path
from thinkingbox_loaders.foreign.reading import Columns, Reading
from thinkingbox_loaders.hub.names import HubName
from thinkingbox_loaders.run import Run
from thinkingbox_metrics.phrases import listed

Source = str | Path | Run

_HUB_NAME = re.compile(r"(hf://(datasets/)?)?\w[\w.-]*/\w[\w.-]*(/[\w.-]+)*(@.+)?")


class HubRun(Run):
    """A run from the Hub. `home` names it with its commit."""

    def __init__(self, folder: Path, name: str, home: HubName) -> None:
        super().__init__(folder, name)
        self.home = home


def load_run(
    source: str | Path, dataset: str | Path | None = None, *, columns: Columns = None, threshold: float | None = None
) -> Run:
    """Open a run's folder, `owner/name/run` on the Hub, another harness's results, or a table of outcomes.

    Where a source holds several agents, `SOURCE#NAME` picks one. `dataset` names the tasks of a `tb infer` file, so
    that its calls can be replayed for effects and signatures. `columns` names a table's own columns, as in
    `{"task": "task_id", "passed": "success"}`. `threshold` is the least reward that passes.
    """
    runs = _open(source, dataset, Reading.of(columns, threshold), only_one=True)
    if len(runs) > 1:
        raise InputError(
            f"{source} holds the trials of {len(runs):,} agents or runs, which are never pooled: "
            f"{listed([quoted(run.name) for run in runs])}. Rank them with `tbx leaderboard`, "
            f"or pick one as in {quoted(f'{source}#{runs[0].name}')}."
        )
    return runs[0]


def load_runs(
    sources: Source | Iterable[Source],
    dataset: str | Path | None = None,
    *,
    columns: Columns = None,
    threshold: float | None = None,
) -> list[Run]:
    """Like `load_run`, for all that the sources hold: a sweep's runs, a repository's, or each agent of a table."""
    reading = Reading.of(columns, threshold)
    runs = []
    for source in [sources] if isinstance(sources, Source) else sources:
        if not isinstance(source, Source):
            raise InputError(f"Expected a run or its name, not {quoted(source)}.")
        runs += [source] if isinstance(source, Run) else _open(source, dataset, reading)
    return runs


def _open(source: str | Path, dataset: str | Path | None, reading: Reading, only_one: bool = False) -> list[Run]:
    path = user_path(source)
    if path.exists():
        return _open_local(path, dataset, reading)
    for mark in re.finditer("#", text := str(source)):
        if (whole := user_path(text[: mark.start()])).exists():
            return [_picked(_open_local(whole, dataset, reading), text[mark.end() :], whole)]
    # A mistyped local path is not sent to the Hub.
    if isinstance(source, Path) or not _HUB_NAME.fullmatch(source) or Path(path.parts[0]).exists():
        raise InputError(f"There is no run at {source}.")
    from thinkingbox_loaders.hub.download import download_runs

    found = download_runs(source, only_one)
    return [HubRun(folder, home.path if len(found) > 1 else source, home) for home, folder in found.items()]


def _open_local(path: Path, dataset: str | Path | None, reading: Reading) -> list[Run]:
    if (path / INFO_FILE).exists():
        return [Run(path)]
    if runs := [Run(info.parent) for info in sorted(path.glob(f"[!.]*/{INFO_FILE}"))]:
        return runs
    from thinkingbox_loaders.foreign.sources import read_file, read_folder

    if not (imported := read_folder(path, reading) if path.is_dir() else read_file(path, reading, dataset)):
        raise InputError(f"{path} is not a run: it has no {INFO_FILE}, and holds no runs or results that we know.")
    return [*imported]


def _picked(runs: list[Run], name: str, source: Path) -> Run:
    named = [run for run in runs if run.name.casefold() == name.casefold()]
    if len(named := named or [run for run in runs if run.info.agent_name == name]) > 1:
        files = listed([str(run.folder) for run in named])
        raise InputError(f"{source} holds several runs of {quoted(name)}. Give one of them: {files}.")
    if not named:
        raise InputError(f"{source}: {unknown('agent or run', name, [run.name for run in runs])}")
    return named[0]
