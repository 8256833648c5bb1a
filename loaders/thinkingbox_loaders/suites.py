"""Finds the suite to play, given a dataset's name or some of its task rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thinkingbox_data.errors import InputError, quoted
from thinkingbox_data.tasks import TEST_SPLIT, Suite, Task
from thinkingbox_loaders.datasets import pins
from thinkingbox_loaders.datasets.folder import FILES, DatasetFolder
from thinkingbox_loaders.datasets.records import as_table, check_scenarios, task_records
from thinkingbox_loaders.datasets.yaml_suites.reading import STARTER, is_yaml_suite
from thinkingbox_loaders.files import INFO_FILE, user_path
from thinkingbox_loaders.hub.names import parse_hub_name
from thinkingbox_loaders.locations import Location, read_suite, task_table
from thinkingbox_loaders.release.cache import is_official_cached, official_folder

if TYPE_CHECKING:
    from datasets import Dataset

STARTER_NAME = "starter"

_PASS_DATASET = "Say where their scenarios are with dataset=, such as dataset='path/to/folder'."
_DIGEST_NOTE = "Tasks of the thinkingbox-data suite with digest "
_TAG_WITH_DIGEST = re.compile(r".+-[0-9a-f]{8}")  # that of a YAML suite, or of practice tasks
_NEARBY = ("", "*/", "*/*/")  # how far below the working folder a dataset is looked for

_loaded: dict[str, Suite] = {}  # by load_tasks, under their digests
_folders: dict[Path, None] = {}  # the datasets that this process has built or opened


def load_suite(source: str | Path = STARTER_NAME, split: str | None = None) -> Suite:
    """Load a suite from a built-in name, a dataset's folder, a YAML suite's folder, or `owner/name@revision`."""
    return read_suite(locate(source), split)


def load_tasks(source: str | Path = STARTER_NAME, split: str | None = None) -> "Dataset":
    """The task rows of `starter`, `practice`, `thinkingbox-bench`, a folder, or `owner/name@revision` on the Hub.

    `split` is test unless you name another, such as the train split of practice tasks.
    """
    from datasets import Dataset, DatasetInfo, NamedSplit

    location = locate(source)
    suite = read_suite(location, split)
    table = as_table(Task, suite.tasks) if location.is_yaml else task_table(location, split)
    _loaded[suite.digest] = suite
    # The description survives filter, map and select, so suite_of can tell two versions with one tag apart.
    return Dataset(table, info=DatasetInfo(description=_DIGEST_NOTE + suite.digest), split=NamedSplit(suite.split))


def suite_of(
    tasks: Iterable[Mapping[str, Any]], dataset: str | Path | None = None, split: str | None = None
) -> tuple[Suite, list[Task]]:
    """Find the suite that some task rows came from. Returns it, and the rows as Tasks, with any edits made since."""
    records = task_records(_rows(tasks), "The tasks")
    own_split = str(getattr(tasks, "split", None) or "").partition("[")[0]  # as in train[:100]
    if dataset is None:
        suite = _origin(records, tasks, own_split)
        if split and split.strip().casefold() != suite.split.casefold():
            raise InputError(f"These rows are from the split {suite.split}. Load others with tb.load_tasks(split=...).")
    else:
        suite = load_suite(dataset, split) if split else _with_split(dataset, own_split)
    check_scenarios(records, suite.scenarios, suite.source)
    return suite, records


def remember_folder(folder: Path) -> None:
    """Remember a dataset's folder, so that rows which `load_dataset` reads from it can find their scenarios."""
    _folders[folder.resolve()] = None


def _rows(tasks: Any) -> list[Mapping[str, Any]]:
    if isinstance(tasks, Mapping):
        raise InputError(
            f"Expected task rows, but got a mapping of {quoted(list(tasks))}. "
            "Pick a split, as in tasks['test'], or rows, as in tasks.select(range(10))."
        )
    plain = tasks.with_format(None) if hasattr(tasks, "with_format") else tasks
    rows = (
        [row.model_dump() if isinstance(row, Task) else row for row in plain] if isinstance(plain, Iterable) else None
    )
    if rows is None or not all(isinstance(row, Mapping) for row in rows):
        raise InputError(f"Expected task rows, such as tb.load_tasks() gives, but got a {type(tasks).__name__}.")
    return rows


def _origin(tasks: Sequence[Task], rows: Any, split: str) -> Suite:
    tags = sorted({task.release_tag for task in tasks})
    if len(tags) > 1:
        raise InputError(f"These tasks mix the releases {' and '.join(map(quoted, tags))}. {_PASS_DATASET}")
    [tag] = tags

    def tagged(suites: Iterable[Suite]) -> list[Suite]:
        return [suite for suite in suites if any(task.release_tag == tag for task in suite.tasks)]

    info = getattr(rows, "info", None)
    digests = re.findall(_DIGEST_NOTE + r"(\w+)", getattr(info, "description", None) or "")
    folder_name = getattr(info, "dataset_name", None) or ""
    found = (
        tagged(_loaded[digest] for digest in digests if digest in _loaded)
        or [*(tagged(_loaded.values()) if tag else []), *_folders_named(folder_name, tag, split)]
        or tagged(_with_split(source, split) for source in _built_in_sources(tag, _is_from_a_folder(rows)))
    )
    if digests:  # rows that were saved and opened again, in a process that has not loaded their suite
        found = [suite for suite in found if suite.digest in digests]
    if not found:
        raise InputError(f"Cannot tell which dataset has these tasks (release_tag {quoted(tag)}). {_PASS_DATASET}")
    if any((suite.scenarios, suite.prompts) != (found[0].scenarios, found[0].prompts) for suite in found):
        sources = " and ".join(f"{suite.source} ({suite.digest[:8]})" for suite in found)
        raise InputError(f"These tasks could be from {sources}, whose scenarios or prompts differ. {_PASS_DATASET}")
    return max(reversed(found), key=lambda suite: len(set(tasks).intersection(suite.tasks)))


def _with_split(source: str | Path, split: str) -> Suite:
    """Load this split if the source has it, or else its default one.

    The split that rows carry is only a hint, since `datasets` calls the rows of any loose file "train".
    """
    location = locate(source)
    if split and split != TEST_SPLIT:
        with suppress(InputError):
            return read_suite(location, split)
    return read_suite(location)


def _built_in_sources(tag: str, is_from_a_folder: bool) -> list[str]:
    if tag == pins.RELEASE_TAG:
        return [pins.OFFICIAL_NAME] if not is_from_a_folder or is_official_cached() else []
    return [name for name in (STARTER_NAME, pins.PRACTICE_NAME) if tag.rpartition("-")[0] == name]


def _is_from_a_folder(rows: Any) -> bool:
    """Whether `load_dataset` read these rows from a local folder.

    It caches rows from the Hub under owner___name, and rows from loose files under the name of their format.
    """
    info = getattr(rows, "info", None)
    cached = [entry["filename"] for entry in getattr(rows, "cache_files", [])]
    if info is None or info.dataset_name == info.builder_name:
        return False
    return bool(cached) and not any("___" in path for path in cached)


def _folders_named(name: str, tag: str, split: str) -> list[Suite]:
    """The suites in nearby or remembered folders with this name, if their tag or digest proves them to be the same.

    `load_dataset` keeps a folder's name but not its path, so the folder has to be searched for.
    """
    if not name:
        return []
    nearby = (path.resolve() for depth in _NEARBY for path in Path().glob(f"{depth}*/{FILES['scenarios']}"))
    folders = dict.fromkeys([*(path.parents[1] for path in nearby), *_folders, *([Path(name)] * Path(name).is_dir())])
    suites, unproven = [], None
    for folder in (folder for folder in folders if _letters(folder.name) == _letters(name)):
        with suppress(InputError):
            if (suite := _with_split(folder, split)).prompts.release_tag != tag:
                continue
            if suite.digest == pins.OFFICIAL_DIGEST or _TAG_WITH_DIGEST.fullmatch(tag):
                suites.append(suite)
            else:
                unproven = suite
    if unproven and not suites and not any(it.prompts.release_tag == tag for it in _loaded.values()):
        raise InputError(f"These tasks may be from {unproven.source}, but their tag cannot prove it. {_PASS_DATASET}")
    return suites


def _letters(name: str) -> str:
    """A name without underscores or case, for comparing, since `datasets` turns MyTasks into my_tasks."""
    return name.replace("_", "").casefold()


def locate(source: str | Path) -> Location:
    """Find a dataset by its name or path, and download it if it is on the Hub.

    `starter` and `thinkingbox-bench` win over folders with those names. A local folder wins over `practice`, and over
    the Hub.
    """
    path = user_path(source)
    name = "" if isinstance(source, Path) and path.exists() else str(source)
    if name == STARTER_NAME:
        return Location(STARTER, STARTER_NAME, is_yaml=True)
    if name == pins.OFFICIAL_NAME:
        return Location(official_folder(), pins.OFFICIAL_NAME, pins.DATA.commit)
    if name == pins.PRACTICE_NAME and not (path.is_dir() and (DatasetFolder(path).has("tasks") or is_yaml_suite(path))):
        return Location(STARTER, pins.PRACTICE_NAME)
    if source and path.is_dir():
        remember_folder(path)
        return _identified(path.resolve(), str(path.resolve()))
    if path.is_file():
        raise InputError(f"{path} is a file. Give the folder of the dataset or the YAML suite.")
    if isinstance(source, str) and (on_hub := parse_hub_name(source)):
        from thinkingbox_loaders.hub.download import download_dataset

        folder, pinned = download_dataset(on_hub)
        return _identified(folder, str(pinned), pinned.revision)
    raise InputError(
        f"Unknown dataset {quoted(str(source))}: there is no such folder. "
        f"Give {STARTER_NAME}, {pins.PRACTICE_NAME}, {pins.OFFICIAL_NAME}, a folder, or owner/name@revision on the Hub."
    )


def _identified(folder: Path, source: str, commit: str | None = None) -> Location:
    if (folder / INFO_FILE).exists():
        raise InputError(f"{source} is a run, not a task dataset. The tasks that it played are in its dataset/ folder.")
    if DatasetFolder(folder, source).has("tasks"):
        return Location(folder, source, commit)

    is_yaml = is_yaml_suite(folder)
    if not is_yaml and (run := next(folder.glob(f"*/{INFO_FILE}"), None)):
        raise InputError(
            f"{source} holds runs, not tasks. A run's tasks are inside it, as in {run.parent.name}/dataset."
        )
    return Location(folder, source, commit, is_yaml)
