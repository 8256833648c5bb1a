"""A stored run's models, made ready to answer again."""

import json

from thinkingbox_data.errors import InputError
from thinkingbox_data.runs import RunInfo
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Role
from thinkingbox_loaders.redaction import HIDDEN
from thinkingbox_runners.models.base import flag_prefix
from thinkingbox_runners.models.roles import overlay
from thinkingbox_runners.models.settings import ModelSettings

# A local server reports these whether or not they were given.
_REPORTED = ("revision", "tool_call_parser", "reasoning_parser")
# These say where a key goes or what runs here, so a stranger's run may not choose them.
_UNTRUSTED = ("base_url", "api_key_env", "server_args")


def model_again(info: RunInfo, role: Role, given: Json, *, trusted: bool) -> ModelSettings | None:
    """Rebuild the settings that a role played with, overridden by those `given`. None if it has no model."""
    recorded, flag = recorded_model(info, role), f"{flag_prefix(role)}model"
    if not trusted:
        if "base_url" in recorded and not given.keys() & {"model", "base_url"}:
            raise InputError(
                f"This run's {role}, {recorded['model']}, was at an address that its author chose, and no key is sent "
                f"there unasked. Give --base-url, or another {flag}."
            )
        recorded = {name: value for name, value in recorded.items() if name not in _UNTRUSTED}
    if not (fields := overlay(recorded, given)):
        return None
    if "model" not in fields:
        raise InputError(f"This run had no {role}. Name one with {flag}.")
    if HIDDEN in json.dumps([fields.get(name) for name in ("base_url", "extra_body", "server_args")], default=str):
        raise InputError(f"The {role}'s settings held a secret, which run.json lacks. Give them again, with --config.")
    if (settings := ModelSettings(**fields)).provider == "scripted" and role != "agent":
        raise InputError(f"The {role} needs a real model; {settings.model} can only play the agent.")
    return settings


def recorded_model(info: RunInfo, role: Role) -> Json:
    """Read the settings that a role played with from run.json. Headers are left out: their values are not stored."""
    given = as_given(info, role)
    given |= given.get("adapted", {})  # what was sent in place of a setting that the endpoint refused
    known = ModelSettings.model_fields.keys() - {"headers", "server"}
    if given.get("own_agent"):
        return {}
    return {name: value for name, value in given.items() if name in known and value is not None}


def as_given(info: RunInfo, role: Role) -> Json:
    return {
        name: value
        for name, value in info.models.get(role, {}).items()
        if name not in _REPORTED or f"{role} {name}" in info.resume_key
    }
