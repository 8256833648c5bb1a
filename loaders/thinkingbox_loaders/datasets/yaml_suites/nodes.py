"""Parses YAML into nodes that take less memory than libyaml's, since a scenario may hold a table of 100,000 rows."""

import struct
import sys
from collections.abc import Iterator
from typing import Any

import yaml
from yaml.composer import Composer

_MARKS = struct.Struct("6I")  # the index, line and column of a start and of an end


class _Scalar(yaml.ScalarNode):
    __slots__ = ("_marks", "style", "tag", "value")

    def __init__(self, tag: str, event: Any) -> None:
        self.tag, self.value, self.style = tag, sys.intern(event.value), event.style
        start, end = event.start_mark, event.end_mark
        self._marks = _MARKS.pack(start.index, start.line, start.column, end.index, end.line, end.column)

    def _mark(self, first: int) -> yaml.Mark:
        index, line, column = _MARKS.unpack(self._marks)[first : first + 3]
        return yaml.Mark("", index, line, column, None, 0)

    start_mark = property(lambda self: self._mark(0))
    end_mark = property(lambda self: self._mark(3))


class _Loader(Composer, yaml.CSafeLoader):
    """libyaml's parser under PyYAML's own composer, which lets us make the scalars."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)

    def compose_scalar_node(self: Any, anchor: Any) -> yaml.ScalarNode:
        event = self.get_event()
        tag = self.resolve(yaml.ScalarNode, event.value, event.implicit) if event.tag in (None, "!") else event.tag
        node = _Scalar(tag, event)
        if anchor is not None:
            self.anchors[anchor] = node
        return node


def documents_of(text: str) -> Iterator[yaml.Node]:
    """Yield the root node of each YAML document. Very deep nesting raises RecursionError, where libyaml would crash."""
    yield from yaml.compose_all(text, _Loader)
