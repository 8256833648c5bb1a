"""Describes a run for its `run.json`, with the command that repeats it."""

import hashlib
import json
import platform
import shlex
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version

from thinkingbox_data.backends import python_domain
from thinkingbox_data.domains import BUILT_IN, short_name
from thinkingbox_data.runs import DatasetInfo, RunInfo
from thinkingbox_data.systems.backend import server_fingerprint
from thinkingbox_data.tasks import TEST_SPLIT, Json, Suite
from thinkingbox_data.trials import Role
from thinkingbox_loaders.runs.stored import SYSTEM_PROMPT_FILE
from thinkingbox_runners.campaign.departures import departures
from thinkingbox_runners.code_digests import built_in_digests, domain_digests, function_digests
from thinkingbox_runners.flags import flags_of
from thinkingbox_runners.models.keywords import PREFIXES
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.options import Options, not_default, trial_options
from thinkingbox_runners.trial.participants import Participants
from thinkingbox_runners.trial.prepared import PreparedSuite
from thinkingbox_runners.user_code import function_name

BEHIND_THE_AGENT = "the agent's model: "  # in a resume key, the prefix of that model's settings
OWN_DOMAIN = "the domain "

_LIBRARIES = ("thinkingbox-data", "duckdb", "mcp", "pydantic", "openai", "anthropic")


def describe_run(
    whole: Suite, prepared: PreparedSuite, participants: Participants, trials: int, stop_early: int | None
) -> RunInfo:
    played, options = prepared.suite, prepared.options
    task_refs = [task.task_ref for task in played.tasks]
    edited = not set(played.tasks) <= set(whole.tasks)
    settings = dict(participants.roles.items())
    models: dict[Role, Json] = {role: model.public() for role, model in settings.items()}
    identities = {role: model.identity() for role, model in settings.items()}
    if participants.agent:
        models["agent"], identities["agent"] = _own_agent(participants)
    names = _digest("\n".join(sorted(task_refs)))
    info = RunInfo(
        started_at=datetime.now(UTC).isoformat(timespec="seconds"),
        dataset=DatasetInfo(
            source=whole.source,
            digest=whole.digest,
            played_digest=played.digest,
            commit=whole.commit,
            release_tag=played.tasks[0].release_tag,
            split=whole.split,
            task_count=len(whole.tasks),
        ),
        task_refs=task_refs,
        trials=trials,
        stop_early=stop_early,
        models=models,
        scripted=bool(participants.roles.agent and participants.roles.agent.provider == "scripted"),
        settings=dict(options),
        protocol="paper" if any(model.protocol for model in settings.values()) else None,
        resume_key={
            "tasks": f"{len(task_refs)}, {names}",
            "dataset content": played.digest[:16],
            "stop_early": stop_early,
            **{f"{role} {name}": value for role, identity in identities.items() for name, value in identity.items()},
            **_behind_the_agent(participants),
            **not_default(options),
            **({"system_prompt": _digest(str(prompt))} if (prompt := options["system_prompt"]) else {}),
            **prepared.fingerprints(),
        },
        blind_spots=prepared.blind_spots(),
        code=_code_digests(played, participants),
        versions={"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    )
    info.departures = departures(info, edited)
    info.command = command_line(info, edited)
    return info


def _own_agent(participants: Participants) -> tuple[Json, Json]:
    """Describe the user's own agent. Returns its entry in run.json, and the part that must match for a resume."""
    model = participants.roles.agent
    behind = {"behind": model.public()} if model else {}
    if file := participants.agent_file:
        name = f"{file.name} with {model.model}" if model else file.name
        speech = {"ask_user": True} if participants.roles.user and not file.reach.url else {}
        return {"model": name, "own_agent": True, "file": file.path} | behind | speech, {"own_agent": True}
    assert participants.agent_function
    identity = {"model": function_name(participants.agent_function), "own_agent": True}
    return identity | behind, identity


def _behind_the_agent(participants: Participants) -> Json:
    """The resume key's entries for the user's own agent: the model that it can reach, and its files."""
    model, file = participants.agent and participants.roles.agent, participants.agent_file
    settings = {BEHIND_THE_AGENT + name: value for name, value in model.identity().items()} if model else {}
    return settings | (file.fingerprints() if file else {})


def as_first_stored(info: RunInfo, former: Suite) -> RunInfo:
    """Rewrite a run's digests as an earlier release computed them, so that a run which it began can resume.

    `former` is the suite as that release read the same YAML.
    """
    assert info.dataset
    played = former.with_tasks([task for task in former.tasks if task.task_ref in info.task_refs])
    digests = {"digest": former.digest, "played_digest": played.digest, "release_tag": former.prompts.release_tag}
    servers = {f"server of {name}": server_fingerprint(scenario) for name, scenario in former.scenarios.items()}
    key = {name: servers.get(name, value) for name, value in info.resume_key.items()}
    key["dataset content"] = played.digest[:16]
    return info.model_copy(update={"dataset": info.dataset.model_copy(update=digests), "resume_key": key})


def _code_digests(suite: Suite, participants: Participants) -> dict[str, dict[str, str]]:
    functions = {"the agent": participants.agent_function, "the approver": participants.approve}
    digests = {owner: function_digests(function) for owner, function in functions.items() if function}
    for scenario in (suite.scenarios[name] for name in sorted({task.scenario_id for task in suite.tasks})):
        name, domain = scenario.domain, python_domain(scenario)
        if domain and short_name(name) in BUILT_IN:
            digests[f"the built-in domain {short_name(name)}"] = built_in_digests(name)
        elif domain and OWN_DOMAIN + name not in digests:
            digests[OWN_DOMAIN + name] = domain_digests(domain)
    return digests


def command_line(info: RunInfo, tasks_were_edited: bool) -> str:
    """Write the `tbx run` command that repeats a run.

    It is built from the stored settings, not from argv, so it can hold no key.
    """
    dataset = info.dataset
    # Only the run's own copy of the tasks can repeat a subset, or rows that were edited.
    whole = dataset and len(info.task_refs) == dataset.task_count and not tasks_were_edited
    words = ["tbx", "run", "--dataset", dataset.source if dataset and whole else "RUN/dataset"]
    if dataset and whole and dataset.split != TEST_SPLIT:
        words += ["--split", dataset.split]
    for role, settings in info.models.items():
        words += _model_words(PREFIXES[role], settings)
    options: Json = {"trials": info.trials, "stop_early": info.stop_early} | not_default(trial_options(info.settings))
    if "system_prompt" in options:
        options["system_prompt"] = f"RUN/{SYSTEM_PROMPT_FILE}"
    for name, value in options.items():
        if isinstance(value, dict):
            value = [f"{key}={item}" for key, item in value.items()]
        if value is not None:
            words += [flags_of(Options)[name].spelled(name), *([] if value is True else [_spelled(name, value)])]
    return shlex.join(words)


def _digest(text: str) -> str:
    return f"#{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def _model_words(prefix: str, settings: Json) -> Iterator[str]:
    if settings.get("own_agent"):
        yield from ("--agent", str(settings.get("file", settings["model"])))
        yield from _model_words(prefix, settings["behind"]) if "behind" in settings else ()
        return
    yield from (f"--{prefix}model".replace("_", "-"), settings["model"])
    for field, flag in flags_of(ModelSettings).items():
        if (value := settings.get(field)) is not None:
            yield f"{flag.spelled(field, prefix)}={_spelled(field, value)}"


def _spelled(field: str, value: object) -> str:
    if isinstance(value, list):
        return shlex.join(value) if field == "server_args" else ",".join(map(str, value))
    if isinstance(value, dict):
        return ",".join(map(str, value.values())) if field == "price" else json.dumps(value)
    return str(value)
