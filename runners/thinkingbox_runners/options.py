"""Every option of a run, declared once. Its keyword, flag, config key, help and default all follow from its line.

A model's own settings are declared in the same way, in `ModelSettings`.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from thinkingbox_data.console import say
from thinkingbox_data.errors import InputError, explain, unknown
from thinkingbox_data.tasks import Json
from thinkingbox_loaders.redaction import without_secrets
from thinkingbox_runners.flags import ALLOW_CODE, Flag, flags_of
from thinkingbox_runners.models.config import split_config
from thinkingbox_runners.models.keywords import MODEL_KEYWORDS, ModelKeywords, with_keywords
from thinkingbox_runners.models.providers import PROVIDERS
from thinkingbox_runners.models.roles import Roles, resolve_roles
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.system_prompt import read_system_prompt
from thinkingbox_runners.user_code import function_name

PAPER_TRIALS = 20
MAX_TRIALS = 100_000
MAX_CONCURRENCY = 4096


def _names(value: Any) -> Any:
    """Split names at commas, so that `"a,b"`, `["a,b"]` and `["a", "b"]` all give the same list."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple | set) or not all(isinstance(item, str) for item in items):
        return value
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def _rates(value: Any) -> dict["Fault", float]:
    if isinstance(value, str):
        value = {fault.strip(): rate for fault, _, rate in (item.partition("=") for item in _names(value))}
    return TypeAdapter(dict[Fault, Annotated[float, Field(ge=0, le=1)]]).validate_python(value)


Fault = Literal["unavailable", "rate_limit", "timeout"]
KeepDb = Literal["none", "failed", "all"]
Function = Callable[..., Any]
Names = Annotated[Sequence[str], BeforeValidator(_names)]
FixedTrials = Annotated[PositiveInt | None, BeforeValidator(lambda value: 3 if value is True else value or None)]
Rates = Annotated[Mapping[str, float] | str, BeforeValidator(_rates)]


# fmt: off
class TaskOptions(TypedDict, total=False):
    """Tasks"""

    dataset: Annotated[str | Path | None, Flag(
        "D", "the tasks: starter, practice, thinkingbox-bench, a folder, or a Hub name")]
    split: Annotated[str | None, Flag("S", "the dataset's split, such as train (default: test)")]
    domain: Annotated[Names, Flag("NAME", "play only this domain; may be repeated", (), repeats=True)]
    task_refs: Annotated[Sequence[str] | None, Flag("FILE", "play only the tasks that this file names", name="tasks")]
    limit: Annotated[PositiveInt | None, Flag("N", "play a sample of N tasks, spread over the domains")]
    trials: Annotated[PositiveInt, Field(le=MAX_TRIALS), Flag(
        "N", "how often each task is played; a higher number extends a run", PAPER_TRIALS)]
    stop_early: Annotated[FixedTrials, Flag(
        "N", "skip a task's other trials once it has passed and failed; its first N (3) are always played", bare=True)]
    allow_code: Annotated[bool, ALLOW_CODE]
    protocol: Annotated[Literal["paper"] | None, Flag("paper", "use the paper's sampling, search and trials")]


class ModelOptions(TypedDict, total=False):
    """Models"""

    user_model: Annotated[str | ModelSettings | None, Flag(
        "M", "the model that plays the user (default: the agent's, if any)")]
    judge_model: Annotated[str | ModelSettings | None, Flag(
        "M", "the model that answers questions about the conversation (default: the agent's, if any)")]
    base_url: Annotated[str | None, Flag("URL", "the address of the API, for every role of the same provider")]
    config: Annotated[str | Path | Mapping[str, Any] | None, Flag("FILE", "read options from this YAML file")]
    agent: Annotated[str | Path | Function | None, Flag(
        "FILE.yaml|MODULE:FUNCTION", "your own agent, in place of the built-in loop")]
    preflight: Annotated[bool, Flag(None, "skip the test request to each model", True, name="no-preflight")]


class CommonTrialOptions(TypedDict, total=False):
    """The trial options that all the runs of a sweep have in common: every one but the system prompt."""

    seed: Annotated[int | None, Flag("N", "the seed for the choice of tasks, scripts, faults and model requests")]
    max_steps: Annotated[PositiveInt, Flag("N", "the most replies that the agent may make in a trial", 100)]
    search: Annotated[Literal["bm25", "e5"], Flag("bm25|e5", "how the policy search tool ranks documents", "bm25")]
    search_model: Annotated[str | None, Flag("NAME", "the embedding model of --search e5")]
    play_user: Annotated[bool, Flag(None, "play the user yourself, at the terminal", False)]
    allow_tools: Annotated[Names, Flag("NAMES", "offer only these tools (commas between; * matches)", (), repeats=True)]
    deny_tools: Annotated[Names, Flag("NAMES", "keep these tools from the agent", (), repeats=True)]
    classify_errors: Annotated[bool, Flag(None, "say whether an error can be retried, and retry those that can", False)]
    check_before_closing: Annotated[bool, Flag(None, "show the agent its changes before it closes", False)]
    approve: Annotated[str | Function | None, Flag(
        "WHO", "have writes that cannot be undone approved, by `judge` or by MODULE:FUNCTION")]
    faults: Annotated[Rates, Flag("KIND=RATE,...", "make a share of calls fail: unavailable, rate_limit, timeout", {})]


class TrialOptions(CommonTrialOptions, total=False):
    """Trials (these can change a verdict, so a run resumes only with the same)"""

    system_prompt: Annotated[str | Path | None, Flag("FILE", "replace the agent's instructions, but not the policy")]


class CampaignOptions(TypedDict, total=False):
    """Running"""

    out: Annotated[str | Path | None, Flag("DIR", "the run's folder (default: one under runs/)")]
    concurrency: Annotated[PositiveInt | None, Field(le=MAX_CONCURRENCY), Flag(
        "N", "how many trials are played at once (default: 16, or as many as keep a vllm/ server full)")]
    budget: Annotated[PositiveFloat | None, Flag("USD", "stop at this spend, or at most about one trial beyond it")]
    keep_db: Annotated[KeepDb, Flag("none|failed|all", "keep trials' databases in the run's databases/", "none")]
    ray: Annotated[str | None, Flag("ADDRESS", "spread the trials over this Ray cluster")]


class GateOptions(TypedDict, total=False):
    """Gate"""

    require: Annotated[str | Sequence[str], Flag(
        "RULE", 'exit with 1 unless a score meets this, as in "pass@1>=0.9"; may be repeated', (), repeats=True)]
    junit: Annotated[str | Path | None, Flag("FILE", "write JUnit XML, with a test case for each task")]


class RunKeywords(TaskOptions, ModelOptions, ModelKeywords, TrialOptions, CampaignOptions, GateOptions, total=False):
    """The keywords of `tb.run`."""


class SweepKeywords(TaskOptions, ModelOptions, ModelKeywords, CommonTrialOptions, CampaignOptions, total=False):
    """The keywords of `tb.sweep` that hold for all its runs."""


class Options(TaskOptions, ModelOptions, TrialOptions, CampaignOptions, GateOptions, total=False):
    """All of a run's options, as `checked` returns them: each has a value, and each role's model holds its settings."""

    model: Annotated[str | ModelSettings | None, Flag(
        "M", f"the agent's model, as PROVIDER/NAME. The providers are {', '.join(PROVIDERS)}. "
        "scripted/oracle, scripted/noop and scripted/sloppy (the default) need no model")]
# fmt: on


# These apply to a whole run, so a command that plays none has no use for them unless its own keywords name them.
_OF_A_RUN = {*flags_of(TaskOptions), *flags_of(CampaignOptions), *flags_of(GateOptions)} - {"allow_code", "protocol"}


def checked(given: Mapping[str, Any], has_agent: bool = False, keywords: type = Options) -> Options:
    """Validate a run's options, and fill in the rest from the config file and the defaults.

    A keyword wins over the config, and None counts as not given. `has_agent` says that the caller brings the agent.
    A caller that takes only some `keywords` may still be given a whole run's config, and warns of what it leaves out.
    """
    flags = flags_of(Options)
    for name in given.keys() - flags.keys() - MODEL_KEYWORDS.keys():
        hint = " A model's other settings go in tb.ModelSettings." if name in ModelSettings.model_fields else ""
        raise InputError(f"{unknown('option', name, [*flags, *MODEL_KEYWORDS])}{hint}")
    chosen = {name: value for name, value in given.items() if value is not None}
    if "config" in chosen:
        roles, others = split_config(chosen["config"], options={*flags, *MODEL_KEYWORDS} - {"config", "agent"})
        if unused := sorted(others.keys() & _OF_A_RUN - keywords.__annotations__.keys()):
            say(f"Warning: the config has options of `tbx run` that have no effect here: {', '.join(unused)}.")
        chosen = {name: value for name, value in others.items() if name not in unused} | chosen | {"config": roles}
    if chosen.keys() & {"protocol", "search_model"}:
        chosen.setdefault("search", "e5")
    try:
        options = TypeAdapter(Options).validate_python({name: flag.default for name, flag in flags.items()} | chosen)
    except ValidationError as error:
        raise InputError(without_secrets(explain(error), repr(chosen))) from None
    if options["search"] == "bm25" and options["search_model"]:
        raise InputError("--search-model is for --search e5. BM25 uses no model.")
    if options["play_user"] and options["ray"]:
        raise InputError("--play-user needs this terminal, which the workers of --ray do not have.")
    if options["system_prompt"] is not None:
        options["system_prompt"] = read_system_prompt(options["system_prompt"])
    options["stop_early"] = options["stop_early"] and min(options["stop_early"], options["trials"])
    if chosen.keys() & MODEL_KEYWORDS.keys():
        options.update(cast(Options, with_keywords(roles_of(options, has_agent), chosen)))
    return options


def roles_of(options: Options, has_agent: bool = False) -> Roles:
    roles = resolve_roles(
        options["model"],
        options["user_model"],
        options["judge_model"],
        base_url=options["base_url"],
        config=options["config"],
        paper=options["protocol"] == "paper",
        own_agent=has_agent or options["agent"] is not None,
        relayed=options["agent"] is not None,
    )
    return replace(roles, user=None) if options["play_user"] else roles


def trial_options(options: Mapping[str, Any] = {}) -> TrialOptions:
    """Pick out the options that can change a verdict, as JSON values. `options` may be a run's stored settings."""
    chosen = {name: options.get(name, flag.default) for name, flag in flags_of(TrialOptions).items()}
    plain = {name: list(value) if isinstance(value, tuple) else value for name, value in chosen.items()}
    return cast(TrialOptions, {name: function_name(it) if callable(it) else it for name, it in plain.items()})


def not_default(options: TrialOptions) -> Json:
    """Keep only the options that differ from their defaults.

    Runs are compared on these alone, so an option added in a later release stops no run from resuming.
    """
    defaults: Json = dict(trial_options())
    return {name: value for name, value in options.items() if value != defaults[name]}


def seed_for(options: TrialOptions, *purpose: object) -> int:
    """Derive a seed from the run's seed and a `purpose`, such as one trial's faults. Every process gets the same."""
    digest = hashlib.sha256(repr((options["seed"] or 0, *purpose)).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1  # 31 bits, which every provider takes


def model_seed(options: TrialOptions, *purpose: object) -> int | None:
    """Derive the seed to send with a model's requests. None if the run has no seed, in which case none is sent."""
    return None if options["seed"] is None else seed_for(options, *purpose)


def fault_rates(options: TrialOptions) -> Mapping[Fault, float]:
    """The share of calls that each kind of fault strikes. `checked` has already parsed any `KIND=RATE` text."""
    return cast(Mapping[Fault, float], options["faults"])


def refuse_unknown(given: Iterable[str], keywords: type) -> None:
    """Raise `InputError` for a name that `keywords` lacks, in a function that takes only some of a run's options."""
    for name in given:
        if name not in keywords.__annotations__:
            raise unknown("option", name, keywords.__annotations__)
