"""The flags that choose models, shared by the commands that talk to one."""

import argparse
from collections.abc import Sequence
from typing import Any, NamedTuple


class _Flag(NamedTuple):
    field: str  # of ModelSettings, which checks the value
    metavar: str
    help: str
    repeats: bool = False


SETTING_FLAGS = {
    "api-key-env": _Flag("api_key_env", "VARIABLE", "the environment variable that holds the key"),
    "temperature": _Flag("temperature", "T", "default: the endpoint's"),
    "max-tokens": _Flag("max_tokens", "N", "the output limit of one reply, reasoning included"),
    "reasoning-effort": _Flag("reasoning_effort", "LEVEL", "none, minimal, low, medium, high, xhigh or max"),
    "extra-body": _Flag("extra_body", "JSON", "more fields for every request"),
    "drop-param": _Flag("drop_params", "NAME", "leave out a parameter that the model rejects", repeats=True),
    "price": _Flag("price", "IN,OUT[,CACHED]", "dollars for a million tokens"),
    "pin-provider": _Flag("pin_provider", "NAME", "let only this provider serve an openrouter/ or hf/ model"),
    "api-version": _Flag("api_version", "VERSION", "of Azure OpenAI (default: its v1 API)"),
    "timeout": _Flag("timeout", "SECONDS", "for one request (default: 600)"),
    "retries": _Flag("retries", "N", "of a failed request (default: 6)"),
    "revision": _Flag("revision", "REVISION", "of a local model's weights: a commit, tag or branch"),
    "tool-call-parser": _Flag("tool_call_parser", "NAME", "vLLM's (default: chosen from the model's config)"),
    "reasoning-parser": _Flag("reasoning_parser", "NAME", "vLLM's, or none (default: chosen likewise)"),
    "vllm-args": _Flag("server_args", "ARGS", 'more arguments for the local server: --vllm-args="--dtype half"'),
}
_OPTIONS = {"agent": "model", "user": "user_model", "judge": "judge_model"}
_MODEL_HELP = {
    "agent": "PROVIDER/NAME: openai/, responses/, anthropic/, azure/, openrouter/, hf/, vllm/, transformers/, "
    "or scripted/ with oracle, noop or sloppy (the default)",
    "user": "the model that plays the user",
    "judge": "the model that answers the rubrics",
}


def add_model_arguments(parser: argparse.ArgumentParser, roles: Sequence[str] = ("agent", "user", "judge")) -> None:
    prefixes = {role: _prefix(role) for role in roles}
    others = " or ".join(f"--{prefix}" for role, prefix in prefixes.items() if role != roles[0])
    group = parser.add_argument_group(
        "models", others and f"For another role, begin a flag with {others}, as in --{roles[-1]}-temperature."
    )
    for role, prefix in prefixes.items():
        default = " (default: the agent's)" if role != "agent" and "agent" in roles else ""
        group.add_argument(f"--{prefix}model", metavar="M", help=_MODEL_HELP[role] + default)
    group.add_argument("--base-url", metavar="URL", help="the endpoint, for every role of the same provider")
    group.add_argument("--config", metavar="FILE", help="model settings as YAML: ours, or the reference harness's")
    for role, prefix in prefixes.items():
        if role != "agent":
            group.add_argument(f"--{prefix}base-url", dest=f"{role}.base_url", metavar="URL", help=argparse.SUPPRESS)
        for name, flag in SETTING_FLAGS.items():
            group.add_argument(
                f"--{prefix}{name}",
                dest=f"{role}.{flag.field}",
                metavar=flag.metavar,
                action="append" if flag.repeats else "store",
                help=flag.help if role == roles[0] else argparse.SUPPRESS,
            )


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `resolve_roles` and `tb.run`. A role that has flags of its own gets a `ModelSettings`."""
    options: dict[str, Any] = {name: getattr(args, name, None) for name in (*_OPTIONS.values(), "base_url", "config")}
    flags: dict[str, dict[str, Any]] = {}
    for destination, value in vars(args).items():
        role, dot, field = destination.partition(".")
        if dot and value is not None:
            flags.setdefault(role, {})[field] = value
    if not flags:
        return options

    from thinkingbox_data.errors import InputError
    from thinkingbox_runners.models.roles import resolve_roles
    from thinkingbox_runners.models.settings import ModelSettings

    own_agent = not hasattr(args, "model") or getattr(args, "agent", None) is not None
    roles = resolve_roles(**options, own_agent=own_agent)
    for role, fields in flags.items():
        named = getattr(roles, role) or (options["model"] and role == "agent" and ModelSettings(options["model"]))
        if not named or named.provider == "scripted":
            prefix = _prefix(role)
            raise InputError(f"There are settings for the {role} ({', '.join(fields)}) but no --{prefix}model.")
        options[_OPTIONS[role]] = ModelSettings(named.model, **fields)
    return options


def _prefix(role: str) -> str:
    return "" if role == "agent" else f"{role}-"
