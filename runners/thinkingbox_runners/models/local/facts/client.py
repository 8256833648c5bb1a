"""Asks a server for JSON, and makes what it says fit to be stored."""

import asyncio
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from thinkingbox_data.errors import printable
from thinkingbox_data.tasks import Json
from thinkingbox_runners.models.failures.blame import Failure
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.models.values import as_object, text_of

if TYPE_CHECKING:
    from thinkingbox_runners.models.formats.posting import Connections

PATIENCE_SECONDS = 10

_MAX_FACT_CHARS = 300
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "repeat_penalty", "repetition_penalty", "presence_penalty")


@dataclass(frozen=True)
class InfoClient:
    """Reads the pages on which a server describes itself."""

    connections: "Connections"
    headers: Mapping[str, str]
    api: str  # which ends in /v1
    settings: ModelSettings

    @property
    def root(self) -> str:
        return self.api.removesuffix("/v1")

    @property
    def model(self) -> str:
        return text_of(self.settings.extra_body.get("model")) or self.settings.name

    async def get(self, url: str, body: Json | None = None, seconds: float = PATIENCE_SECONDS) -> Json:
        """Fetch the JSON at `url`, with a POST if there is a `body`. Returns {} on any failure.

        The run's own requests will meet the same failure, and explain it.
        """
        content = None if body is None else json.dumps(body).encode()
        try:
            async with asyncio.timeout(seconds), self.connections.opened(url, self.headers, content) as answer:
                return as_object(json.loads(await answer.whole())) if answer.status == 200 else {}
        except (Failure, TimeoutError, ValueError, RecursionError):
            return {}


def short_text(text: object) -> str:
    return printable(text_of(text)[:_MAX_FACT_CHARS])


def weights_name(source: object) -> str:
    """Name weights for run.json: by their repository, or by the last part of a path, whose folders stay private."""
    path = PureWindowsPath(short_text(source))  # it knows both separators
    is_path = path.anchor or len(path.parts) > 2 or path.suffix == ".gguf"
    return path.name if is_path else short_text(source)


def sampling_in(settings: Json) -> Json:
    """The sampling settings among a server's. Rounding turns a float32's 0.800000011 back into 0.8."""
    numbers = {name: settings[name] for name in _SAMPLING if isinstance(settings.get(name), int | float)}
    return {name: round(value, 6) for name, value in numbers.items() if abs(value) < math.inf}
