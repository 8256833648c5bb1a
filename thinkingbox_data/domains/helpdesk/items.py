"""The `item` argument of a write: a union with one shape for each table, derived from the tables' columns.

Pydantic picks the shape that takes the most of the item's fields, whichever table the call names, and drops the other
fields. So an update with one bad value often fits another shape, succeeds, and changes nothing but `updated_at`.
"""

import operator
from enum import StrEnum
from functools import cache, reduce
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, create_model
from pydantic.alias_generators import to_pascal
from pydantic.fields import FieldInfo

from thinkingbox_data.domains.helpdesk.tables import Text, TicketComment
from thinkingbox_data.domains.helpdesk.variant import Variant
from thinkingbox_data.sandbox import Generated, Row, Stamped
from thinkingbox_data.sandbox.rows import marked
from thinkingbox_data.tasks import Json

LIST_COLUMNS = ("tags", "domain_names")


def item_schema(variant: Variant, *, new: bool) -> GetPydanticSchema:
    """Goes in `Annotated[BaseModel, ...]`. The shapes are built when the tool is first used."""

    def union() -> Any:
        tables = [table for table in variant.item_tables.values() if new or table is not TicketComment]
        return reduce(operator.or_, (_shape(table, new, variant.lists_as_text) for table in tables))

    return GetPydanticSchema(lambda _, handler: handler.generate_schema(union()))


def given_columns(item: BaseModel, table: type[Row]) -> Json:
    """What the item sets among the table's columns, with any list that came as text split at its commas."""
    values = item.model_dump(exclude_unset=True, include=set(table.model_fields))
    for column in LIST_COLUMNS:
        if isinstance(text := values.get(column), str):
            values[column] = [part.strip() for part in text.split(",")] if text else []
    return values


@cache
def _shape(table: type[Row], new: bool, lists_as_text: bool) -> type[BaseModel]:
    set_by_tools = marked(table, Generated) | marked(table, Stamped)
    fields: dict[str, Any] = {}
    for column, field in table.model_fields.items():
        if lists_as_text and column in LIST_COLUMNS:
            fields[column] = (str | None, Field(None, description="One string, with commas between the entries."))
        elif column not in set_by_tools:
            kind = _argument_type(column, field)
            fields[column] = (kind, ...) if new and field.is_required() else (kind | None, None)
    noun = to_pascal(table.__table__.removeprefix("zendesk_").removesuffix("s"))
    name = f"New{noun}" if new else f"{noun}Changes"
    return create_model(name, __config__=ConfigDict(use_enum_values=True), **fields)


def _argument_type(column: str, field: FieldInfo) -> Any:
    for option in (field.annotation, *get_args(field.annotation)):
        if get_origin(option) is Literal:
            return _enum(column, get_args(option))
    return Text if any(getattr(rule, "min_length", 0) for rule in field.metadata) else field.annotation


@cache
def _enum(column: str, choices: tuple[str, ...]) -> Any:
    # Between shapes that take equally many fields, one that reads text as an enum loses. With a Literal it would not.
    return StrEnum(to_pascal(column), {choice: choice for choice in choices})
