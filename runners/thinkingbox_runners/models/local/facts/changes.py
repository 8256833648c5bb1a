"""Compares a server with what it was when a run began. Another version, template or context can move the scores."""

from collections.abc import Callable
from pathlib import Path

from thinkingbox_data.errors import InputError, quoted
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Role
from thinkingbox_runners.models.base import flag_prefix

_WATCHED = (
    *("by", "version", "weights", "digest", "quantization", "chat_template", "context_length"),
    *("tool_call_parser", "reasoning_parser", "default_max_tokens", "default_sampling"),
)


def with_facts(stored: Json, facts: Json, role: Role, run: Path, say: Callable[[str], None]) -> Json:
    """Update a role's entry in run.json with its server's current facts.

    Raises `InputError` if the weights have changed. Any other change gets a warning.
    """
    before, now = stored.get("served"), facts.get("served", {})
    if unused := now.get("unused_adapters"):
        say(f"Warning: the {role} is the base model. To score an adapter of its server, name it: {', '.join(unused)}.")
    if not before or not now:  # until a server has reported, `revision` is only what was asked for, and may be a branch
        return stored | facts
    _refuse_other_weights(stored, facts, role, run)
    # A server that is silent on a fact has not changed it. An output limit that was absent was none.
    known = [name for name in _WATCHED if name in now and (name in before or name == "default_max_tokens")]
    changed = {name: before.get(name) for name in known if before.get(name) != now[name]}
    if changed:
        changes = ", ".join(f"{name} was {quoted(value)} and is {quoted(now[name])}" for name, value in changed.items())
        say(f"Warning: the {role}'s server has changed since {run} began, which can move its scores: {changes}.")
        now = now | {"earlier": [*before.get("earlier", []), changed]}
    return stored | facts | {"served": before | now}


def _refuse_other_weights(stored: Json, facts: Json, role: Role, run: Path) -> None:
    def refuse(what: str, played: str, found: str | None, way_back: str) -> InputError:
        way_back = "Put those weights back" if played.startswith("files-") else way_back
        return InputError(
            f"{run} was played with revision {played} of the {role}'s {what}, not {found}. "
            f"{way_back}, or use another --out."
        )

    if (played := stored.get("revision")) and played != facts["revision"]:
        raise refuse("model", played, facts["revision"], f"Add {flag_prefix(role)}revision {played}")
    for part in ("base", "adapter"):
        played, found = (entry["served"].get(part, {}).get("revision") for entry in (stored, facts))
        if played and played != found:
            pin = 'Put it under "revision" in adapter_config.json' if part == "base" else "Serve a download of it"
            raise refuse(part, played, found, pin)
    was_named = "adapter" in stored["served"] or "model" in stored.get("extra_body", {})
    if "adapter" in facts["served"] and not was_named:
        raise InputError(
            f"In {run}, the base model played the {role}, since requests did not name the adapter in --lora-modules. "
            "The adapter's trials cannot be mixed with those, so use another --out."
        )
