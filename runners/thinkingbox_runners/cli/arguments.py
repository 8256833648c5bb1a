"""Builds command-line flags from the options' declarations."""

import argparse
from collections.abc import Container, Sequence
from typing import Any

from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import ROLES, Role
from thinkingbox_runners.flags import Flag, flags_of
from thinkingbox_runners.models.keywords import MODEL_KEYWORDS, PREFIXES
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.options import CampaignOptions, GateOptions, ModelOptions, Options, TaskOptions, TrialOptions


def add_options(
    parser: argparse.ArgumentParser,
    only: Container[str] = flags_of(Options),
    roles: Sequence[Role] = ROLES,
    taken: Container[str] = (),
) -> None:
    """Add flags for the options named in `only`, and for the model and its settings of each of `roles`.

    A model option named in `taken`, such as "model", is skipped, because the command defines that flag itself.
    """
    flags, models = flags_of(Options), [f"{PREFIXES[role]}model" for role in roles]
    models = [name for name in models if name not in taken]
    for section in (TaskOptions, ModelOptions, TrialOptions, CampaignOptions, GateOptions):
        group = parser.add_argument_group(section.__doc__)
        names = [name for name in flags_of(section) if name in only]
        for name in dict.fromkeys([*models, *names] if section is ModelOptions else names):
            _add(group, flags[name].spelled(name), name, flags[name])
    others = " or ".join(f"--{role}-" for role in roles[1:])
    group = parser.add_argument_group("A model's settings", others and f"For another role, begin a flag with {others}.")
    for keyword, (role, field) in MODEL_KEYWORDS.items():
        if role in roles:
            flag = flags_of(ModelSettings)[field]
            _add(group, flag.spelled(field, PREFIXES[role]), keyword, flag, listed=role == roles[0])


def given_options(arguments: argparse.Namespace) -> Json:
    """Pick out the parsed flags that are keywords of `tb.run`, with any that the command defined itself, like --out."""
    return {name: value for name, value in vars(arguments).items() if name in (*flags_of(Options), *MODEL_KEYWORDS)}


def _add(group: Any, spelling: str, name: str, flag: Flag, listed: bool = True) -> None:
    how: Json = {"action": "append" if flag.repeats else "store", "metavar": flag.metavar}
    if flag.metavar is None:
        how = {"action": "store_const", "const": not flag.default}
    elif flag.bare is not None:
        how |= {"nargs": "?", "const": flag.bare}
    default = f" (default: {flag.default})" if flag.metavar and flag.default else ""
    group.add_argument(spelling, dest=name, help=flag.help + default if listed else argparse.SUPPRESS, **how)
