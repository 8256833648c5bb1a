"""Reads and writes cards. A card is a README.md as the Hub takes it: YAML front matter, then Markdown."""

import re
from pathlib import Path

import yaml

from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json
from thinkingbox_loaders.files import read_text

CARD = "README.md"

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n*", re.DOTALL | re.MULTILINE)


def read_card(path: Path) -> tuple[Json, str]:
    """Read a card's front matter and body. A missing card has neither."""
    return parse_card(read_text(path) if path.is_file() else "", path)


def front_matter_text(card: str) -> str:
    return match[1] if (match := _FRONT_MATTER.match(card)) else ""


def parse_card(text: str, path: Path | str) -> tuple[Json, str]:
    """Split a card into its front matter and its body. `path` is what messages call it."""
    if not (match := _FRONT_MATTER.match(text)):
        return {}, text
    try:
        metadata = yaml.safe_load(match[1]) or {}
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"The front matter of {path} is not valid YAML: {error}") from error
    if not isinstance(metadata, dict):
        raise InputError(f"The front matter of {path} must be `name: value` pairs.")
    configs = metadata.get("configs", [])
    if not isinstance(configs, list) or not all(isinstance(it, dict) and "config_name" in it for it in configs):
        raise InputError(f"In {path}, configs must be a list, with a config_name in each entry.")
    return metadata, text[match.end() :]


def card_text(metadata: Json, body: str) -> str:
    return f"---\n{yaml_text(metadata)}---\n\n{body.strip()}\n"


def yaml_text(mapping: Json) -> str:
    return yaml.safe_dump(mapping, sort_keys=False, allow_unicode=True)


def config(name: str, path: str, digest: str | None = None) -> Json:
    """The card's entry that lets `load_dataset(..., name)` open a file as its `test` split.

    Give a `digest` for a file that may change. `load_dataset` notices a changed entry, but not a changed file.
    """
    entry = {"config_name": name, "data_files": [{"split": "test", "path": path}]}
    return entry | {"description": f"SHA-256 {digest}"} if digest else entry
