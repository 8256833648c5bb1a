"""Fills in placeholders such as `{database}`, `{context.customer}` and `${API_KEY}`. Other braces are plain text."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json, Scenario, Suite, Task
from thinkingbox_data.trials import each_text

_PLACEHOLDER = re.compile(r"""\$\{(?P<variable>\w+)\}|\{(?P<name>\w+|(?:context|services)\.[^{}\s"':,]*)\}""")


def names_in(*texts: str) -> list[str]:
    """The names in braces, such as "database" or "services.mail", in order and each once."""
    return _found("name", texts)


def variables_in(*texts: str) -> list[str]:
    """The names of the `${NAME}` variables."""
    return _found("variable", texts)


def _found(group: str, texts: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(match[group] for text in texts for match in _PLACEHOLDER.finditer(text) if match[group]))


def fill(
    text: str,
    values: Mapping[str, str],
    variables: Mapping[str, str] | None = None,
    escape: Callable[[str], str] = str,
) -> str:
    """Put `values` in place of `{name}`, each through `escape`, and `variables` in place of `${NAME}`.

    It makes one pass, so braces inside a value stay as they are. Raises InputError for a variable that is not set.
    """

    def filled(match: re.Match[str]) -> str:
        if name := match["name"]:
            return escape(values[name]) if name in values else match[0]
        if variables is None:
            return match[0]
        if match["variable"] not in variables:
            raise InputError(f"{match[0]} is to come from the environment, where {match['variable']} is not set.")
        return variables[match["variable"]]

    return _PLACEHOLDER.sub(filled, text)


def fill_json(value: Any, values: Json, variables: Mapping[str, str] | None = None) -> Any:
    """Fill in every text inside a JSON value. A placeholder that is a whole text keeps the type of its value."""

    def filled(text: str) -> Any:
        if (whole := _PLACEHOLDER.fullmatch(text)) and whole["name"] in values:
            return values[whole["name"]]
        return fill(text, as_texts(values), variables)

    return each_text(value, filled)


def task_values(scenario: Scenario, task: Task) -> Json:
    """What is known before a trial opens: "now", and "context.NAME" for each value of the task's context."""
    now = scenario.now or datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"now": now} | dict(context_values(task.context))


def context_values(context: Json, path: str = "context") -> Iterator[tuple[str, Any]]:
    """Each value of a context under its placeholder's name. A dot leads into a mapping: "context.user.id"."""
    for name, value in context.items():
        yield f"{path}.{name}", value
        if isinstance(value, dict):
            yield from context_values(value, f"{path}.{name}")


def names_of_parts(scenario: Scenario) -> list[str]:
    """The placeholders that lead to a trial's own database, folder and services."""
    services = (f"services.{name}{part}" for name in scenario.services for part in ("", ".host", ".port"))
    return [*["database"] * bool(scenario.database), *["folder"] * bool(scenario.folder), *services]


def service_addresses(placeholders: Mapping[str, str]) -> dict[str, str]:
    """The address of each service among a trial's placeholders, by the service's name."""
    return {
        match[1]: text for name, text in placeholders.items() if (match := re.fullmatch(r"services\.([^.]+)", name))
    }


def as_texts(values: Json) -> dict[str, str]:
    """Text stays as it is, null becomes no text, and anything else is written as JSON."""
    return {
        name: value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
    }


def require_context(suite: Suite, task: Task) -> None:
    """Refuse a task whose context lacks a name that its scenario or its routes use."""
    scenario = suite.scenarios[task.scenario_id]
    texts = scenario.policy, scenario.server_json, scenario.servers_json, scenario.services_json, task.services_json
    known = dict(context_values(task.context))
    for name in names_in(*(text for text in texts if "{context." in text)):
        if name.startswith("context.") and name not in known:
            problem = f"The scenario uses {{{name}}}, and this task's `context` has no {name.removeprefix('context.')}."
            raise suite.error(task.task_ref, "context", problem)
