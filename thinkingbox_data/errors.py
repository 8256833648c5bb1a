"""Errors that are the caller's to fix, and how they are worded."""

import difflib
import importlib
import re
from collections.abc import Iterable
from types import ModuleType

from pydantic import ValidationError

_MAX_QUOTED = 120
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(Exception):
    """Bad input or settings. The message names the cause; `tbx` prints it alone and exits with 2."""


def quoted(value: object) -> str:
    """A value's repr for use in a message: cut short if it is long, and free of raw control characters."""
    text = repr(value)
    return text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "..."


def printable(text: str) -> str:
    """Make text safe to print to a terminal, by escaping every control character but newline and tab."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def explain(error: Exception) -> str:
    """An error's message. That of a validation error is put in one line, naming each bad field and its value."""
    if not isinstance(error, ValidationError):
        return str(error)
    problems = []
    for problem in error.errors(include_url=False)[:20]:
        place = ".".join(map(str, problem["loc"]))
        got = "" if problem["type"] == "missing" else f" (got {quoted(problem['input'])})"
        problems.append(f"{place}: {problem['msg']}{got}" if place else f"{problem['msg']}{got}")
    return "; ".join(problems)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Build the error for an unknown name. It lists the known names, or the closest ones if there are many."""
    choices = list(known)
    if len(choices) <= 12:
        hint = f"Choose from: {', '.join(choices)}." if choices else "There are none."
    elif close := difflib.get_close_matches(name, choices, n=3, cutoff=0.4):
        hint = f"Did you mean {' or '.join(close)}?"
    else:
        hint = f"There are {len(choices)}, such as {choices[0]}."
    return InputError(f"Unknown {kind} {quoted(name)}. {hint}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra supplies, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'{error.name} is not installed. In a checkout of thinkingbox-data, run: pip install ".[{extra}]"'
        ) from error
