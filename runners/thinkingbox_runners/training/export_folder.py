"""Writes an export's folder: a card, with one parquet file of rows to train on, or with a file for each trace."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from thinkingbox_data.errors import InputError
from thinkingbox_data.systems.scenario_files import file_digest
from thinkingbox_data.tasks import Json
from thinkingbox_loaders.datasets.cards import CARD, read_card
from thinkingbox_loaders.datasets.out_folder import signed_card
from thinkingbox_loaders.files import PARTIAL, staged, write_text
from thinkingbox_loaders.hub.traces import is_session
from thinkingbox_runners.training.conversations import Unwritable

DATA_FILE = "data/train.parquet"
FORMAT_KEY = "thinkingbox_export"

# Messages and schemas vary in shape. In an Arrow struct, each call would gain every other call's arguments as nulls.
JSON_LIST = pa.list_(pa.json_())

_BATCH_ROWS = 256
_STRING_OR_FRACTION = re.compile(r'"(?:[^"\\]|\\.)*"|(\d+\.\d+)(?![\de])')


def json_cells(values: Sequence[Json]) -> list[str]:
    """Encode values as the cells of a `JSON_LIST`, so that `datasets` reads back exactly the same values."""
    cells = [_STRING_OR_FRACTION.sub(_exactly, json.dumps(value, ensure_ascii=False)) for value in values]
    try:
        if [_as_read(cell) for cell in cells] == list(values):
            return cells
    except ValueError:
        pass
    raise Unwritable("a value that `datasets` would change")


def _as_read(text: str) -> object:
    from datasets.utils.json import ujson_loads

    return ujson_loads(text)


def _exactly(match: re.Match[str]) -> str:
    """Add zeros to a fraction until `datasets` reads it exactly. It misreads 0.3, but not 0.30."""
    spellings = (match[0] + "0" * zeros for zeros in range(8)) if match[1] else ()
    return next((text for text in spellings if _as_read(text) == float(text)), match[0])


def write_export(out: Path, format: str, rows: Iterable[Json], schema: pa.Schema, card_body: Callable[[], str]) -> int:
    """Write the rows and their card, and return how many there are. An earlier export stays whole until then."""
    with staged(out / CARD) as card, staged(out / DATA_FILE) as data:
        count = _write_rows(data, iter(rows), schema)
        digest = file_digest(data)
        # With the digest in its config, `load_dataset` never serves an earlier export from its cache.
        files = [{"split": "train", "path": DATA_FILE}]
        config = {"config_name": "default", "description": f"SHA-256 {digest}", "data_files": files}
        metadata = {"tags": ["thinkingbox", "trl", format], FORMAT_KEY: format, "configs": [config]}
        card.write_text(signed_card(metadata, card_body()), encoding="utf-8")
    _remove_sessions(out)
    return count


def write_sessions(out: Path, sessions: Iterable[tuple[str, bytes]], card_body: str) -> int:
    """Write one file for each session, and a card, in place of an earlier export. Returns how many there are."""
    earlier_format, names, digest = read_card(out / CARD)[0].get(FORMAT_KEY), [], hashlib.sha256()
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out, prefix=PARTIAL) as scratch:
        for name, content in sessions:
            if (out / name).exists() and not is_session(out / name):
                raise InputError(f"{out / name} is not an earlier export's, and would be lost. Name another --out.")
            Path(scratch, name).write_bytes(content)
            names.append(name)
            digest.update(content)
        files = [{"split": "train", "path": "*.jsonl"}]
        config = {"config_name": "default", "description": f"SHA-256 {digest.hexdigest()}", "data_files": files}
        metadata = {"tags": ["thinkingbox", "traces"], FORMAT_KEY: "traces", "configs": [config]}
        write_text(out / CARD, signed_card(metadata, card_body))
        _remove_sessions(out)
        for name in names:
            Path(scratch, name).replace(out / name)
    if earlier_format not in (None, "traces"):
        (out / DATA_FILE).unlink(missing_ok=True)
    return len(names)


def _remove_sessions(out: Path) -> None:
    for path in list(filter(is_session, out.glob("*.jsonl"))):
        path.unlink()


def _write_rows(path: Path, rows: Iterator[Json], schema: pa.Schema) -> int:
    as_text = pa.schema({it.name: pa.list_(pa.string()) if it.type == JSON_LIST else it.type for it in schema})
    count = 0
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        while batch := list(islice(rows, _BATCH_ROWS)):
            writer.write_table(pa.Table.from_pylist(batch, as_text).cast(schema))
            count += len(batch)
    return count
