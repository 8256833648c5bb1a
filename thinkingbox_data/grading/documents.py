"""Reaches into JSON values by dotted names, such as `address.city` or `items.0.sku`."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from thinkingbox_data.tasks import Json

Path = tuple[str, ...]  # keys and list positions, from the top of a document


def identical(one: Any, other: Any) -> bool:
    """Whether two stored values are the very same. 1, 1.0 and true all differ, as do 0.0 and -0.0."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(identical(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(identical, one, other))
    if isinstance(one, float) or isinstance(other, float):
        return repr(one) == repr(other)
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def unpacked(value: Any) -> Any:
    """Parse text that holds a JSON list or object. Any other value is returned as it is."""
    return parsed(value) if isinstance(value, str) and value.lstrip().startswith(("[", "{")) else value


@lru_cache(maxsize=64)  # a rule may ask for many parts of one document
def parsed(text: str) -> Any:
    """Parse JSON text, or return it unchanged if it is not JSON. A number too precise for a float stays text."""
    with suppress(ValueError, ArithmeticError, RecursionError):
        return json.loads(text, parse_float=lambda it: float(it) if Decimal(repr(float(it))) == Decimal(it) else it)
    return text


def members(value: Any) -> Json:
    """A mapping's values by key, or a list's by position. Any other value has none."""
    if isinstance(value, list):
        return {str(position): item for position, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def column_of(name: str, columns: Collection[str]) -> str:
    """The column that a dotted name begins with. The longest match wins, since a column's own name may have dots."""
    start = name
    while start not in columns and "." in start:
        start = start.rpartition(".")[0]
    return start if start in columns else name


def value_at(row: Json | None, name: str) -> Any:
    """A column's value, or the part of it that a dotted name leads to. What is not there is None."""
    if (column := column_of(name, row or {})) == name:
        return row.get(name) if row else None
    return _within(unpacked((row or {})[column]), name[len(column) + 1 :])


def _within(value: Any, name: str) -> Any:
    inner = members(value)
    key = column_of(name, inner)
    return inner.get(name) if key == name else _within(inner[key], name[len(key) + 1 :])


def dotted(column: str, path: Path) -> str:
    return ".".join((column, *path))


def path_in(column: str, name: str) -> Path:
    """The path that a dotted name takes inside its column. It is empty for the column's own name."""
    return () if name == column else (name[len(column) + 1 :],)


def flattened(document: Json | None, prefix: str = "") -> Json:
    """Spread out nested mappings, so that `item.status` is a key of its own. An empty one stays as a value."""
    flat: Json = {}
    for name, value in (document or {}).items():
        nested = isinstance(value, dict) and value
        flat |= flattened(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def changed_paths(old: Any, new: Any) -> list[Path]:
    """The paths of the smallest parts in which two values of a column differ.

    If no part can be named, the one path is the empty one, which stands for the whole value.
    """
    return list(_changed(unpacked(old), unpacked(new), ())) or [()]


def _changed(old: Any, new: Any, path: Path) -> Iterator[Path]:
    if identical(old, new):
        return
    kinds = {type(it) for it in (old, new) if it is not None}
    before, after = members(old), members(new)
    if kinds not in ({dict}, {list}) or not (before or after):
        yield path
        return
    for key in before | after:
        if (key in before) != (key in after) and before.get(key) is after.get(key):  # a null came or went
            yield (*path, key)
        yield from _changed(before.get(key), after.get(key), (*path, key))


def without(value: Any, is_left_out: Callable[[Path], bool], path: Path = ()) -> Any:
    """A copy of a JSON value without the parts that `is_left_out` picks. In a list, such a part becomes None."""
    if isinstance(value, dict):
        kept = (key for key in value if not is_left_out((*path, key)))
        return {key: without(value[key], is_left_out, (*path, key)) for key in kept}
    if isinstance(value, list):
        places = (((*path, key), item) for key, item in members(value).items())
        return [None if is_left_out(place) else without(item, is_left_out, place) for place, item in places]
    return value
