"""Finds the files that an agent's command runs. They are read, never run."""

import os
import re
from collections.abc import Iterator
from glob import glob
from pathlib import Path

from thinkingbox_data.systems.servers.programs import entry_points, programs_elsewhere, scripts
from thinkingbox_data.tasks import Server

_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx", ".jsx")
_RELATIVE_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["'](\.\.?/[^"'\n]+)["']""")
_NOT_SOURCE = {"__pycache__", "node_modules"}


def named_sources(reach: Server, folder: Path) -> set[Path]:
    """Find the scripts and modules that a command names, and what they import. Installed packages are left out."""
    command = [word.replace("{agent_folder}/", "") for word in reach.command]
    found = {*scripts(command, folder), *entry_points(command, folder), *programs_elsewhere(reach, folder)}
    unread = list(found)
    while unread:
        imported = set(_javascript_imports(unread.pop())) - found
        found |= imported
        unread += imported
    return found


def matching(pattern: str, folder: Path) -> list[Path]:
    """The files that an entry of `files` names. As in a shell, `*` leaves out hidden ones, such as `.env`."""
    names = glob(f"{pattern}/**" if (folder / pattern).is_dir() else pattern, root_dir=folder, recursive=True)
    return [folder / it for it in names if (folder / it).is_file() and not _NOT_SOURCE & set(Path(it).parts)]


def _javascript_imports(path: Path) -> Iterator[Path]:
    for name in _RELATIVE_IMPORT.findall(path.read_text(errors="replace")) if path.suffix in _JAVASCRIPT else ():
        target = os.path.normpath(path.parent / name)
        stems = (target, f"{target}/index", target.removesuffix(".js"))  # TypeScript imports a.ts as a.js
        candidates = [target, *(stem + suffix for stem in stems for suffix in _JAVASCRIPT)]
        yield from [Path(it) for it in candidates if os.path.isfile(it)][:1]
