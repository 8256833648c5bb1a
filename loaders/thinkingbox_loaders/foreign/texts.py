"""A file of results as text, and the JSON values in it."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from thinkingbox_data.errors import InputError

GZIP = b"\x1f\x8b"
MAX_BYTES = 1 << 30

Records = list[tuple[int, Any]]  # each with its line or, in an array, its place

_OPENING_FENCE = re.compile(r"(\s*)```.*")
# JSON has no comments, but a file that opens with some should be told that, and not be taken for CSV.
_JSON_START = re.compile(r"\s*+((//|#).*\n\s*+){0,50}(\{|\[\s*[{\]])")
_SPACE = re.compile(r"\s*")


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """Open a file that may be compressed with gzip."""
    with open(path, "rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file: {error}") from error


def read_results_text(path: Path) -> str:
    """Read a file's text, with its line ends made alike and any Markdown fence removed. Lines keep their numbers."""
    too_large = InputError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB. Save a table of its outcomes.")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    try:
        with opened(path) as file:
            content = bytearray()
            while piece := file.read(1 << 24):  # a small gzip file can hold a great deal
                content += piece
                if len(content) > MAX_BYTES:
                    raise too_large
        text = content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as CSV UTF-8).") from None
    if fence := _OPENING_FENCE.match(text):
        return fence[1] + text[fence.end() :].rstrip().removesuffix("```")
    return text


def is_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


def json_records(path: Path, text: str) -> Records:
    """Split JSON into records: the items of an array, the lines of JSON lines, or the one document."""
    records: Records = []
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise InputError(f"{path}, row {line}: it is not a JSON object, or is cut short ({cause}).") from None
        if isinstance(value, list):
            records += enumerate(value, start=len(records) + 1)
        else:
            records.append((line, value))
    return records


def read_json(path: Path) -> Any:
    """Read a file that holds one JSON value."""
    if len(records := json_records(path, read_results_text(path))) != 1:
        raise InputError(f"{path} does not hold one JSON object.")
    return records[0][1]
