"""Finds the folder that a dataset's name stands for."""

from dataclasses import dataclass
from pathlib import Path

from thinkingbox_data.errors import InputError, quoted
from thinkingbox_loaders.dataset_folder import DatasetFolder
from thinkingbox_loaders.hub_names import parse_hub_name
from thinkingbox_loaders.release import pins
from thinkingbox_loaders.release.cache import official_folder

STARTER_NAME = "starter"


@dataclass(frozen=True)
class Location:
    folder: Path
    source: str  # what finds it again, from any working folder
    commit: str | None = None
    is_yaml: bool = False


def locate(source: str | Path) -> Location:
    """The two built-in names win over folders so named, and a folder wins over the Hub."""
    path = Path(source).expanduser()
    name = "" if isinstance(source, Path) and path.exists() else str(source)
    if name == STARTER_NAME:
        return Location(Path(__file__).with_name("starter"), STARTER_NAME, is_yaml=True)
    if name == pins.OFFICIAL_NAME:
        return Location(official_folder(), pins.OFFICIAL_NAME, pins.DATA.commit)
    if source and path.is_dir():
        return _identified(path.resolve(), str(path.resolve()))
    if path.is_file():
        raise InputError(f"{path} is a file. Give the folder of the dataset or the YAML suite.")
    if isinstance(source, str) and (on_hub := parse_hub_name(source)):
        from thinkingbox_loaders.hub import download_dataset

        folder, pinned = download_dataset(on_hub)
        return _identified(folder, str(pinned), pinned.revision)
    raise InputError(
        f"Unknown dataset {quoted(str(source))}: there is no such folder. "
        f"Give {STARTER_NAME}, {pins.OFFICIAL_NAME}, a folder, or owner/name@revision on the Hub."
    )


def _identified(folder: Path, source: str, commit: str | None = None) -> Location:
    if (folder / "run.json").exists():
        raise InputError(f"{source} is a run, not a task dataset. The tasks that it played are in its dataset/ folder.")
    if DatasetFolder(folder, source).has("tasks"):
        return Location(folder, source, commit)
    from thinkingbox_loaders.yaml_suite import is_yaml_suite

    is_yaml = is_yaml_suite(folder)
    if not is_yaml and (run := next(folder.glob("*/run.json"), None)):
        raise InputError(
            f"{source} holds runs, not tasks. A run's tasks are inside it, as in {run.parent.name}/dataset."
        )
    return Location(folder, source, commit, is_yaml)
