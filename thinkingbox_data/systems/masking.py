"""Keeps the values of a scenario's `${NAME}` variables out of messages and stored trials."""

import html
import json
import os
import re
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self
from urllib.parse import quote, quote_plus

from thinkingbox_data.systems.placeholders import variables_in
from thinkingbox_data.tasks import Home, Scenario, Task
from thinkingbox_data.trials import Effect, Trial, each_text

_SHORTEST_SECRET = 6  # hiding "1" or "true" would only garble a message
_SHORTEST_IN_A_KEY = 16  # a shorter value, such as a schema's name, may be part of a key that grading looks for


def variables_of(scenario: Scenario) -> list[str]:
    return variables_in(scenario.database, scenario.server_json, scenario.servers_json)


def variable_values(home: Home) -> Mapping[str, str]:
    """Where `${NAME}` is looked up: among the secrets that the YAML spelled out, and then in our environment."""
    return ChainMap(dict(home.secrets), os.environ)


class Mask:
    """Replaces each variable's value with `${NAME}`, even where the value was escaped for JSON, SQL, HTML or a URL."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._secrets = secrets
        self._names = {form: name for name, secret in secrets.items() for form in _spellings(secret)}
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._names, key=len, reverse=True))))
        self._long = [form for form, name in self._names.items() if len(secrets[name]) >= _SHORTEST_IN_A_KEY]

    @classmethod
    def of(cls, scenario: Scenario, home: Home) -> Self:
        return cls.of_values({name: variable_values(home).get(name, "") for name in variables_of(scenario)})

    @classmethod
    def of_values(cls, values: Mapping[str, str]) -> Self:
        return cls({name: value for name, value in values.items() if len(value) >= _SHORTEST_SECRET})

    def for_rows_of(self, task: Task) -> "Mask":
        """A Mask without the values that the task itself spells out.

        Those are no secret, and its rules may ask for them.
        """
        written = task.model_dump_json()
        return Mask({name: secret for name, secret in self._secrets.items() if secret not in written})

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda match: f"${{{self._names[match[0]]}}}", text) if self._names else text

    def key(self, key: Any) -> Any:
        """Mask the key of a JSON value, if it holds a long secret."""
        return self.text(key) if isinstance(key, str) and any(it in key for it in self._long) else key

    def undo(self, text: str) -> str:
        """Put the values back, for a recorded call or row that is to be made again."""
        for name, secret in self._secrets.items():
            text = text.replace(f"${{{name}}}", secret)
        return text

    def trial(self, trial: Trial) -> None:
        """Mask, in place, all that the agent was told, said or sent, and what a grader quotes of it."""
        if not self._names:
            return
        requests = [request for message in trial.messages for request in message.tool_calls]
        for records, fields in (
            ([trial], ("final_message", "error", "evidence")),
            (trial.messages, ("content", "reasoning")),
            (requests, ("arguments",)),
            (trial.calls, ("arguments", "raw_arguments", "answer")),
            (trial.diff, ("actual", "reason")),
        ):
            for record in records:
                for field in fields:
                    setattr(record, field, _in_fields(getattr(record, field), self.text, self.key))
        for message in trial.messages:
            if message.native and self._pattern.search(message.native.form):
                message.native = None


def reworded(effects: Sequence[Effect], change: Callable[[str], str], rename: Callable[[str], str]) -> list[Effect]:
    """Apply `change` to the texts in the effects' rows, and `rename` to the keys of their JSON values."""
    parts = ("key", "before", "after")
    return [
        effect.model_copy(update={part: _in_fields(getattr(effect, part), change, rename) for part in parts})
        for effect in effects
    ]


def _in_fields(record: Any, change: Callable[[str], str], rename: Callable[[str], str]) -> Any:
    """Like `each_text`, but the names of a row's columns or a call's arguments stay, since they come from a schema."""
    if isinstance(record, dict):
        return {name: each_text(value, change, rename) for name, value in record.items()}
    return each_text(record, change, rename)


def _spellings(secret: str) -> set[str]:
    plain = {secret, repr(secret)[1:-1], secret.replace("'", "''"), html.escape(secret)}
    plain |= {quote(secret), quote(secret, safe=""), quote_plus(secret)}
    for _ in range(2):  # an answer in JSON may quote a column that holds JSON
        plain |= {json.dumps(form, ensure_ascii=in_ascii)[1:-1] for form in plain for in_ascii in (True, False)}
    return plain
