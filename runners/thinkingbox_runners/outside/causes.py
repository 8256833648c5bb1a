"""An unforeseen exception, as one line that is safe to store."""

import os
import re
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from thinkingbox_runners.models.redaction import Scrubber, secrets_in_json, secrets_in_url

_MAX_CHARS = 1000
_HINTS_AT_A_SECRET = re.compile("KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL", re.IGNORECASE)
_SHORTEST_GUESS = 8  # so that TOKENIZERS_PARALLELISM=false hides no "false"


def cause(error: BaseException) -> str:
    """Names the last line reached in the file that the catching code called into."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    while isinstance(error, BaseExceptionGroup):  # an MCP client's task group wraps whatever passes through it
        error = error.exceptions[0]
        frames += traceback.extract_tb(error.__traceback__)
    places = [f" ({Path(f.filename).name}, line {f.lineno})" for f in frames if f.filename == frames[0].filename]
    text = Scrubber(_secrets_in_environment()).text(f"{type(error).__name__}: {error}".removesuffix(": "))
    return " ".join(text.split())[:_MAX_CHARS] + "".join(places[-1:])


def _secrets_in_environment() -> Iterator[str]:
    for name, value in os.environ.items():
        if _HINTS_AT_A_SECRET.search(name) and len(value) >= _SHORTEST_GUESS:
            yield from (value, value.strip(), repr(value)[1:-1])
        with suppress(ValueError):  # it only looks like a URL
            yield from secrets_in_json({name: value})
            if "://" in value:
                yield from secrets_in_url(value)
