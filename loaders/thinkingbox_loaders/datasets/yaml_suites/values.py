"""Reads YAML as people type it. The field that an unquoted value is for decides what it means.

Left to itself, YAML reads `no` as false, `0123` as 83, `12:30` as 750 and `890.00` as 890.0.
"""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from thinkingbox_data.errors import InputError, quoted, unknown
from thinkingbox_data.tasks import Json, Place
from thinkingbox_loaders.datasets.yaml_suites.nodes import documents_of
from thinkingbox_loaders.files import read_text

# Counted with aliases expanded. The 507 official tasks hold about a tenth as many.
MAX_VALUES = 2_000_000
MAX_DEPTH = 50
_LARGER = " A larger table can go in a .jsonl file."

_TAG = "tag:yaml.org,2002:"
TEXT_TAG = _TAG + "str"
_KNOWN_TAGS = {_TAG + name for name in ("str", "null", "bool", "int", "float", "timestamp", "value", "seq", "map")}
_TRUTHS = {"true": True, "false": False}
_LOOSE_TRUTHS = _TRUTHS | {"yes": True, "no": False, "on": True, "off": False}
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
_NUMBER_SIGN = re.compile(r"[ \t]+(#[\w-]*\d[\w-]*)")


@dataclass(frozen=True)
class Value:
    """A node of a YAML file with its file, line and field, so that an error can say where it is."""

    node: yaml.Node
    path: Path
    lines: Sequence[str]
    owner: str = ""  # such as "task late_parcel"
    field: str = ""

    def error(self, problem: object) -> InputError:
        place = [str(self.path), f"line {self.node.start_mark.line + 1}", self.owner, self.field]
        return InputError(f"{', '.join(filter(None, place))}: {problem}")

    def place(self, leaving_out: Collection[str] = ()) -> Place:
        """The line of each field under this one, for errors that only show later."""
        fields = [value for name, value in self.fields().items() if name not in leaving_out]
        lines = {"": self.node.start_mark.line + 1}
        while fields:
            value = fields.pop()
            lines[value.field] = value.node.start_mark.line + 1
            fields += value.items() if value.is_list else value.fields().values() if value.is_mapping else ()
        return Place(str(self.path), lines, self.owner)

    @property
    def is_empty(self) -> bool:
        return self.node.tag == _TAG + "null"

    @property
    def is_blank(self) -> bool:
        return self.is_empty or (isinstance(self.node.value, str) and not self.node.value.strip())

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    def owned_by(self, owner: str) -> "Value":
        return replace(self, owner=owner, field="")

    def peek(self, name: str) -> str | None:
        """A field's text, read without any checks. It is for naming a task in an error message."""
        pairs = self.node.value if self.is_mapping else []
        return next((value.value for key, value in pairs if key.value == name and isinstance(value.value, str)), None)

    def items(self) -> list["Value"]:
        if self.is_empty:
            return []
        if not self.is_list:
            raise self.error("Expected a list, with a dash before each entry.")
        return [self._child(node, f"{self.field}[{number}]") for number, node in enumerate(self.node.value, start=1)]

    def fields(self, known: Collection[str] | None = None, kind: str = "field") -> dict[str, "Value"]:
        if self.is_empty:
            return {}
        if not self.is_mapping:
            raise self.error(f"Expected `{kind}: value` pairs.")
        merged: dict[str, Value] = {}
        own: dict[str, Value] = {}
        for key, node in self.node.value:
            if key.tag == _TAG + "merge":
                base = replace(self, node=node)
                for part in base.items() if base.is_list else [base]:
                    merged = part.fields(known, kind) | merged
                continue
            label = replace(self, node=key)
            if not isinstance(name := key.value, str):
                raise label.error("A key must be text. Put a value that starts with { or [ in quotes.")
            if name in own:
                raise label.error(f"{quoted(name)} is given twice.")
            if known is not None and name not in known:
                raise label.error(unknown(kind, name, known))
            own[name] = self._child(node, f"{self.field}.{name}" if self.field else name)
        return merged | own

    def record(self, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, "Value"]:
        """Read a mapping whose fields have fixed names. An optional field that is left blank counts as absent."""
        fields = self.fields([*required, *optional])
        if missing := [name for name in required if name not in fields]:
            raise self.error(f"{' and '.join(missing)} must be given.")
        return {name: value for name, value in fields.items() if name in required or not value.is_blank}

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error("Expected text. Put it in quotes if it has a colon in it, or starts with -, [ or {.")
        if self.is_blank:
            raise self.error("This is blank.")
        return self._spelling()

    def truth(self) -> bool:
        if not isinstance(truth := self.typed({"type": "boolean"}), bool):
            raise self.error("Expected true or false.")
        return truth

    def typed(self, schema: Json) -> Any:
        """Convert to the JSON types that a schema asks for.

        An unknown field is an error; the caller checks the rest.
        """
        return self._typed([schema], schema.get("$defs", {}))

    def _typed(self, schemas: Sequence[Json], definitions: Json) -> Any:
        options = list(_alternatives(schemas, definitions))
        if self.is_list:
            return [
                item._typed([_item_schema(option, index) for option in options if _is(option, "array")], definitions)
                for index, item in enumerate(self.items())
            ]
        if not self.is_mapping:
            return self._scalar({option.get("type") for option in options})
        objects = [option for option in options if _is(option, "object")]
        closed = objects and all("properties" in it and not it.get("additionalProperties") for it in objects)
        known = dict.fromkeys(name for option in objects for name in option["properties"]) if closed else None
        return {
            name: value._typed([found for it in objects if (found := _field_schema(it, name)) is not None], definitions)
            for name, value in self.fields(known).items()
        }

    def _scalar(self, types: Collection[str | None]) -> Any:
        if self.is_empty:
            return None
        text = self._spelling()
        if self.node.tag == TEXT_TAG:
            return text
        untyped = not types or None in types
        truths = _TRUTHS if untyped or "string" in types else _LOOSE_TRUTHS
        if (untyped or "boolean" in types) and text.lower() in truths:
            return truths[text.lower()]
        if "string" not in types and (not untyped or _JSON_NUMBER.fullmatch(text)):
            with suppress(ValueError):
                return int(text)
            with suppress(ValueError):
                if math.isfinite(number := float(text)):
                    return number
        return text

    def _spelling(self) -> str:
        end = self.node.end_mark
        is_bare = isinstance(self.node, yaml.ScalarNode) and not self.node.style
        if is_bare and end.line < len(self.lines) and (cut := _NUMBER_SIGN.match(self.lines[end.line], end.column)):
            raise self.error(f"YAML drops {cut[1]} and the rest of the line as a comment. Put the text in quotes.")
        return str(self.node.value)

    def _child(self, node: yaml.Node, field: str) -> "Value":
        child = Value(node, self.path, self.lines, self.owner, field)
        if node.tag not in _KNOWN_TAGS:
            raise child.error(f"YAML reads {quoted(node.tag)} as a tag. Put the text in quotes.")
        return child


def read_yaml(path: Path) -> Value:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> Value:
    lines = text.split("\n")
    try:
        documents = [node for node in documents_of(text) if node.tag != _TAG + "null"]
        if sum(map(size_of, documents)) > MAX_VALUES:
            raise InputError(f"{path} holds over {MAX_VALUES:,} values once its aliases are spelled out.{_LARGER}")
    except RecursionError:
        raise InputError(f"{path} is nested over {MAX_DEPTH} deep, or has an alias inside its own anchor.") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, path, lines) from error
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{path} has a control character (U+{error.character:04X}). Save it as plain UTF-8."
        ) from error
    if len(documents) > 1:
        raise Value(documents[1], path, lines).error("A second document starts here. Remove the `---` above it.")
    start = yaml.Mark(str(path), 0, 0, 0, None, 0)
    return Value(documents[0] if documents else yaml.ScalarNode(_TAG + "null", "", start, start), path, lines)


def _syntax_error(error: yaml.MarkedYAMLError, path: Path, lines: Sequence[str]) -> InputError:
    number = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    line = lines[number]
    if "\t" in line[: len(line) - len(line.lstrip())]:
        hint = " Indent with spaces, not tabs."
    elif line.startswith("```"):
        hint = " Remove the Markdown fence."
    elif "\xa0" in line + lines[max(number - 1, 0)]:
        hint = " There is a no-break space here; use plain ones."
    elif re.search(r"[\s,[]\*", line) and "alias" in str(error):
        hint = ' Put a pattern that starts with * in quotes, as in "*.updated_at".'
    elif "mapping values" in str(error.problem):
        hint = " Check the indent, and put text that has a colon in it in quotes."
    else:
        hint = ""
    context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    problem = f"{error.problem}{context}".removeprefix("second occurrence ")  # of an anchor, which its context says
    return InputError(f"{path}, line {number + 1}, is not valid YAML: {problem}.{hint}")


def size_of(node: yaml.Node) -> int:
    """How many values a node holds once its aliases are spelled out."""
    return _size(node, {}, 0)


def _size(node: yaml.Node, sizes: dict[tuple[int, int], int], depth: int) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1
    if depth > MAX_DEPTH:
        raise RecursionError
    if (id(node), depth) not in sizes:  # by depth too, since an alias may put a node deeper than its anchor
        parts = [part for pair in node.value for part in pair] if isinstance(node, yaml.MappingNode) else node.value
        sizes[id(node), depth] = 1 + sum(_size(part, sizes, depth + 1) for part in parts)
    return sizes[id(node), depth]


def _alternatives(schemas: Sequence[Json], definitions: Json) -> Iterator[Json]:
    for schema in schemas:
        if "$ref" in schema:
            yield from _alternatives([definitions[schema["$ref"].rpartition("/")[2]]], definitions)
        elif branches := schema.get("anyOf") or schema.get("oneOf"):
            yield from _alternatives(branches, definitions)
        elif isinstance(schema.get("type"), list):
            yield from (schema | {"type": name} for name in schema["type"])
        else:
            yield schema


def _is(schema: Json, kind: str) -> bool:
    return bool(schema.get("type", kind) == kind)


def _item_schema(schema: Json, index: int) -> Json:
    fixed: list[Json] = schema.get("prefixItems", [])
    return fixed[index] if index < len(fixed) else schema.get("items", {})


def _field_schema(schema: Json, name: str) -> Json | None:
    found = schema.get("properties", {}).get(name, schema.get("additionalProperties", "properties" not in schema))
    return {} if found is True else None if found is False else found
