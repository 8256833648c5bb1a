"""Downloads datasets and runs from the Hub. A revision is first turned into a commit, and only that is read."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import HfApi, errors, snapshot_download
from huggingface_hub.utils import disable_progress_bars, httpx  # type: ignore[attr-defined]

from thinkingbox_data.errors import InputError, printable, quoted, unknown
from thinkingbox_loaders.datasets.cards import CARD
from thinkingbox_loaders.datasets.folder import FILES, DatasetFolder
from thinkingbox_loaders.datasets.yaml_suites.reading import is_yaml_suite
from thinkingbox_loaders.files import is_run
from thinkingbox_loaders.hub.names import HubName, parse_hub_name
from thinkingbox_loaders.runs.stored import INFO_FILE, SUITE_FOLDER

# The few files that tell what a repository holds.
_SIGNS_OF_TASKS = [
    *(CARD, *FILES.values(), f"*{INFO_FILE}", "*.[yY][aA][mM][lL]", "*.[yY][mM][lL]"),
    *(f"{table}/{name}.json" for table in FILES for name in ("state", "dataset_dict")),
]
_LONGEST_REASON = 500


def download_dataset(name: HubName) -> tuple[Path, HubName]:
    """Download a task dataset, or the tasks of a pushed run. Returns its folder, and its name with the commit."""
    if name.path and not re.fullmatch(f"[^/]+/{SUITE_FOLDER}", name.path):
        raise InputError(f"There is no folder {name}. On the Hub, a dataset is owner/name or owner/name/RUN/dataset.")
    with hub_errors(f"There is no folder {name}, and it cannot be had from the Hub"):
        pinned = _pinned(name)
        folder = _snapshot(pinned, [f"{name.path}/*"]) / name.path if name.path else _tasks_snapshot(pinned)
    if not folder.is_dir():
        raise InputError(f"There is nothing at {name} on the Hub that is a task dataset.")
    return folder, pinned


def _tasks_snapshot(pinned: HubName) -> Path:
    """Download a repository whole only if a few files show that it holds tasks, so that a wrong name costs little."""
    if not (folder := _snapshot(pinned, _SIGNS_OF_TASKS)).is_dir():
        return folder
    dataset = DatasetFolder(folder, str(pinned))
    if not dataset.has("tasks"):
        return _snapshot(pinned) if is_yaml_suite(folder) else folder
    if dataset.has("scenarios"):
        return _snapshot(pinned)
    # Rows with no scenarios can be played only if they are official tasks, and the rows alone tell.
    entry = [it for it in dataset.metadata.get("configs", []) if it["config_name"] == "tasks"]
    named = [text.replace("**/", "*") for text in re.findall(r'"(.*?)"', json.dumps(entry, default=str))]
    return _snapshot(pinned, ["tasks/*", *named, *(f"{text}/*" for text in named)])


def download_runs(source: str, only_one: bool = False) -> dict[HubName, Path]:
    """Download the run `owner/name/run`, or all in `owner/name`. Returns each folder, by its name with the commit."""
    if not (name := parse_hub_name(source)):
        raise InputError(f"{quoted(source)} is neither a run's folder nor owner/name/run on the Hub.")
    with hub_errors(f"There is no folder {source}, and it cannot be had from the Hub"):
        pinned = _pinned(name)
        root = _snapshot(pinned, [f"*{INFO_FILE}"])
        if is_run(root) and not name.path:  # a run's folder, uploaded by other means
            return {pinned: _snapshot(pinned)}
        runs = sorted(path.parent.name for path in root.glob(f"*/{INFO_FILE}") if is_run(path.parent))
        if not runs:
            raise InputError(f"{name.repo_id} holds no runs.")
        if only_one and not name.path and len(runs) > 1:
            raise InputError(f"{name.repo_id} holds several runs: {', '.join(runs)}. Give {name.repo_id}/NAME.")
        if name.path and name.path not in runs:
            raise InputError(f"{name.repo_id}: {unknown('run', name.path, runs)}")
        wanted = [name.path] if name.path else runs
        root = _snapshot(pinned, [f"{run}/*" for run in wanted])
        return {pinned._replace(path=run): root / run for run in wanted}


@contextmanager
def hub_errors(failure: str, advice: str = "") -> Iterator[None]:
    """Turn whatever the Hub's client raises into an InputError of one line, which begins with `failure`."""
    try:
        yield
    except (httpx.HTTPError, errors.RevisionResolutionError, OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{failure}: {hub_cause(error)}. {advice}".strip()) from error


def hub_cause(error: BaseException) -> str:
    """Say why a request failed, with the Hub's own reason where it gave one."""
    # The client wraps a failed upload of one file, and a refused download that is not in the cache.
    is_wrapped = isinstance(error, errors.LocalEntryNotFoundError) and isinstance(
        error.__cause__, errors.HfHubHTTPError
    )
    if error.__cause__ and (is_wrapped or isinstance(error, RuntimeError)):
        return hub_cause(error.__cause__)
    if isinstance(error, errors.RevisionNotFoundError):
        return "the repository has no such tag, branch or commit"
    if isinstance(error, errors.RevisionResolutionError | errors.LocalEntryNotFoundError):
        return "the Hub is out of reach, and this revision is not in the cache"
    if isinstance(error, errors.HfHubHTTPError):
        status, reason = error.response.status_code, error.server_message or error.response.reason_phrase
        answer = f"the Hub answered HTTP {status} ({printable(' '.join(reason.split())[:_LONGEST_REASON])})"
        if isinstance(error, errors.GatedRepoError):
            return f"{answer}. It is gated: accept its terms on its page, and run `hf auth login`"
        if isinstance(error, errors.RepositoryNotFoundError):
            return f"no such repository, or no access to it: {answer}. Check the name, and run `hf auth login`"
        return f"{answer}. Run `hf auth login`" if status == 401 else answer
    if isinstance(error, httpx.TransportError):
        return f"the Hub is out of reach ({error})"
    return " ".join(str(error).split()).rstrip(".")


def _pinned(name: HubName) -> HubName:
    """Replace a tag or branch by its commit. Offline, that is the commit that it last named on this machine."""
    revision = HfApi().resolve_revision(name.repo_id, repo_type="dataset", revision=name.revision)
    return name._replace(revision=revision.resolved)


def _snapshot(pinned: HubName, wanted: list[str] | None = None) -> Path:
    # The client draws bars even when all is cached, and they would bury a one-line error.
    with disable_progress_bars():
        folder = snapshot_download(pinned.repo_id, repo_type="dataset", revision=pinned.revision, allow_patterns=wanted)
    return Path(folder)
