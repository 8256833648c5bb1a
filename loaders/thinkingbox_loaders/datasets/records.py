"""From the rows of a dataset's tables to tasks, scenarios and prompts, and back."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import pyarrow as pa
from pydantic import BaseModel

from thinkingbox_data.errors import InputError, explain, quoted
from thinkingbox_data.tasks import Scenario, Task
from thinkingbox_loaders.datasets.arrow_tables import arrow_table

Record = TypeVar("Record", bound=BaseModel)

_COLUMN_TYPES: dict[Any, pa.DataType] = {bool: pa.bool_(), list[str]: pa.list_(pa.string())}


def task_records(rows: Sequence[Mapping[str, Any]], place: str) -> list[Task]:
    """Validate rows as Tasks. A `metadata` column of dicts, as `Dataset.map` can add, replaces `metadata_json`."""
    rows = [
        {**row, "metadata_json": json_cell(row["metadata"])} if isinstance(row.get("metadata"), dict) else row
        for row in rows
    ]
    tasks = records_of(Task, rows, place)
    refuse_repeats([task.task_ref for task in tasks], "task_ref", place)
    return tasks


def check_scenarios(tasks: Iterable[Task], scenarios: Mapping[str, Scenario], label: str) -> None:
    for task in tasks:
        if task.scenario_id not in scenarios:
            raise InputError(
                f"Task {task.task_ref} is set in the scenario {quoted(task.scenario_id)}, which {label} lacks. "
                f"It has {', '.join(scenarios)}."
            )


def json_cell(value: Any, *, sort_keys: bool = True) -> str:
    """The text of a `_json` column. It is part of the digest, so this spelling must never change."""
    return json.dumps(value, sort_keys=sort_keys, ensure_ascii=False, separators=(",", ":"))


def as_table(model: type[Record], records: Sequence[Record]) -> pa.Table:
    schema = pa.schema(
        {name: _COLUMN_TYPES.get(field.annotation, pa.string()) for name, field in model.model_fields.items()}
    )
    return arrow_table([record.model_dump() for record in records], schema)


def records_of(model: type[Record], rows: Sequence[Mapping[str, Any]], place: str) -> list[Record]:
    if not rows:
        raise InputError(f"{place}: there are no rows.")
    if missing := [name for name, field in model.model_fields.items() if field.is_required() and name not in rows[0]]:
        raise InputError(f"{place}: missing the column{'s' * (len(missing) > 1)} {', '.join(missing)}.")
    records = []
    for number, row in enumerate(rows, start=1):
        values = {name: _cell(row[name]) for name in model.model_fields if row.get(name) is not None}
        try:
            records.append(model.model_validate(values))
            records[-1].model_dump_json()  # a lone surrogate passes as text, but cannot be stored
        except ValueError as error:
            raise InputError(f"{place}, {row.get('task_ref') or f'row {number}'}: {explain(error)}") from error
    return records


def _cell(value: Any) -> Any:
    """Turn a timestamp back into text. The JSON and CSV readers parse `now` as a timestamp in UTC."""
    if not isinstance(value, datetime):
        return value
    return (value if value.tzinfo else value.replace(tzinfo=UTC)).isoformat().replace("+00:00", "Z")


def refuse_repeats(names: Sequence[str], column: str, place: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{place}: {count} rows have the {column} {quoted(name)}. Each needs its own.")
