"""Reads the list of tasks that `--tasks FILE` names."""

import re
from pathlib import Path

from thinkingbox_data.errors import InputError
from thinkingbox_loaders.text_files import read_text
from thinkingbox_loaders.yaml_values import parse_yaml

_YAML_LIST = re.compile(r"^\s*(-\s|\[)", re.MULTILINE)
_COMMENT = re.compile(r"(^|\s)#.*")
_SEPARATOR = re.compile(r"[,;\t]")


def read_task_refs(path: str | Path) -> list[str]:
    """A YAML or JSON list, or one name a line. Each name is returned once, in the file's order."""
    path = Path(path).expanduser()
    text = read_text(path)
    names = _from_yaml(text, path) if _YAML_LIST.search(text) else _from_lines(text)
    if not names:
        raise InputError(f"{path} names no tasks. Give one task_ref a line, or a YAML list of them.")
    return list(dict.fromkeys(names))


def _from_yaml(text: str, path: Path) -> list[str]:
    listed = parse_yaml(text, path)
    if listed.is_mapping and len(fields := listed.fields()) == 1:  # under a heading such as `tasks:`
        [listed] = fields.values()
    return [entry.text().strip() for entry in listed.items() if not entry.is_blank]


def _from_lines(text: str) -> list[str]:
    """Also a spreadsheet's one column, with its heading, quotes and stray separators."""
    cells = [cell for line in text.splitlines() for cell in _SEPARATOR.split(_COMMENT.sub("", line))]
    names = [name for cell in cells if (name := cell.strip().strip("\"'").strip())]
    return names[1:] if names and names[0].lower().replace(" ", "_") == "task_ref" else names
