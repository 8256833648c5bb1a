"""What a tool call's arguments may be. Real calls stay under a hundredth of the size limit."""

import math

from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox.store import Refusal

MAX_ARGUMENT_CHARS = 256_000
MAX_NESTING = 32


def check_arguments(arguments: object) -> None:
    """Refuses what is too big, or is not JSON that every reader of a run can load."""
    size, level, depth = 0, [arguments], 0
    while level:
        if depth > MAX_NESTING:
            raise Refusal(f"The arguments are nested more than {MAX_NESTING} deep")
        deeper: list[object] = []
        for value in level:
            size += 1 + (len(value) if isinstance(value, str | list | dict) else 0)
            if size > MAX_ARGUMENT_CHARS:
                raise Refusal(f"The arguments are longer than {MAX_ARGUMENT_CHARS:,} characters")
            if isinstance(value, dict):
                deeper += [*value, *value.values()]
            elif isinstance(value, list):
                deeper += value
            else:
                _check_scalar(value)
        level, depth = deeper, depth + 1


def _check_scalar(value: object) -> None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise Refusal(f"{quoted(value)} is not valid Unicode text") from None
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise Refusal(f"{value} is not a finite number")
    elif isinstance(value, int):
        if value.bit_length() > 1000:
            raise Refusal("An integer in the arguments is too large")
    elif value is not None:
        raise Refusal(f"{quoted(value)} is not a JSON value")
