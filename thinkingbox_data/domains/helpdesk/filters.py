"""OData filters, as far as the benchmark's helpdesk carries them out.

It knows `and`, `or` and comparisons. Any other condition that parses (`contains`, `in`, `not`) holds for every row.
"""

import operator
from collections.abc import Callable, Collection
from typing import Any

from odata_query import ast

from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox import Refusal
from thinkingbox_data.tasks import Json

# Over fifty times the longest filter in the benchmark's recorded calls.
MAX_FILTER_CHARS = 10_000

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Lt": operator.lt,
    "LtE": operator.le,
}


def matching(rows: list[Json], text: str, comparators: Collection[str]) -> list[Json]:
    from odata_query.grammar import ODataLexer, ODataParser  # late, since importing it builds the parser's tables

    if len(text) > MAX_FILTER_CHARS:
        raise Refusal(f"The filter is longer than {MAX_FILTER_CHARS:,} characters")
    try:
        tree = ODataParser().parse(ODataLexer().tokenize(text))
    except Exception as error:  # on some input the parser fails with built-in exceptions instead of its own
        raise Refusal(f"Cannot parse the OData filter {quoted(text)}: {str(error)[:200]}") from error
    try:
        return [row for row in rows if _holds(tree, row, comparators)]
    except (TypeError, ValueError, RecursionError) as error:  # the last from comparing two deeply nested operands
        raise Refusal(f"Cannot apply the OData filter {quoted(text)}: {error}") from error


def _holds(node: Any, row: Json, comparators: Collection[str]) -> bool:
    """A loop, since a chain of `or` is as deep as it is long. A side that is not needed cannot fail."""
    waiting = []
    while True:
        while isinstance(node, ast.BoolOp):
            waiting.append(node)
            node = node.left
        result = _condition_holds(node, row, comparators)
        while waiting and result == isinstance(waiting[-1].op, ast.Or):
            waiting.pop()
        if not waiting:
            return result
        node = waiting.pop().right


def _condition_holds(node: Any, row: Json, comparators: Collection[str]) -> bool:
    if not isinstance(node, ast.Compare) or (name := type(node.comparator).__name__) not in comparators:
        return True
    return _OPERATORS[name](_operand(node.left, row), _operand(node.right, row))


def _operand(node: Any, row: Json) -> Any:
    """`true` is read as text, and `null`, bare dates and functions stay syntax, so they equal no column's value."""
    if isinstance(node, ast.Identifier):
        return row.get(node.name)
    if isinstance(node, ast.Integer | ast.Float):
        return node.py_val
    return node.val if isinstance(node, ast.String | ast.Boolean) else node
