"""Which model plays each role, from the arguments, the config and the defaults."""

from dataclasses import dataclass, replace

from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import ROLES, Role
from thinkingbox_runners.models.base import flag_prefix
from thinkingbox_runners.models.config import Config, read_config
from thinkingbox_runners.models.rules import nearest_sampling
from thinkingbox_runners.models.settings import CREDENTIAL_FIELDS, SERVER_FIELDS, ModelSettings

DEFAULT_AGENT = "scripted/sloppy"
PAPER_CONTEXT = 65_536  # tokens, for the models that the paper's authors served themselves
PAPER_SAMPLING: dict[Role, Json] = {
    "agent": {"temperature": 1.0, "reasoning_effort": "medium", "max_tokens": 4096},
    "user": {"temperature": 0.3},
    "judge": {"temperature": 0.0},
}

_ENDPOINT = ("base_url", "api_version", "ca_file", *CREDENTIAL_FIELDS)
_SAMPLING = ("temperature", "max_tokens", "reasoning_effort", "seed", "extra_body", "protocol")
_OF_THE_MODEL = ("drop_params", "pin_provider", "price", *SERVER_FIELDS)


@dataclass(frozen=True)
class Roles:
    agent: ModelSettings | None = None
    user: ModelSettings | None = None
    judge: ModelSettings | None = None

    def items(self) -> list[tuple[Role, ModelSettings]]:
        """The roles that have a model, scripted or real."""
        return [(role, settings) for role in ROLES if (settings := getattr(self, role))]

    def as_the_protocol_asks(self) -> "Roles":
        """Copy the roles with the protocol's exact settings, in place of the nearest that each model takes.

        Runs of release 0.1.0 were played that way, and resume that way.
        """
        return replace(self, **{role: settings.model_copy(update=settings.protocol) for role, settings in self.items()})


def resolve_roles(
    model: str | ModelSettings | None = None,
    user_model: str | ModelSettings | None = None,
    judge_model: str | ModelSettings | None = None,
    *,
    base_url: str | None = None,
    config: Config | None = None,
    paper: bool = False,
    own_agent: bool = False,
    relayed: bool = False,
) -> Roles:
    """Work out the model and the settings of the agent, the user and the judge.

    Arguments win over the config. What neither sets comes from the agent's model, and then from the defaults.

    With `own_agent`, the caller brings the agent, and `model` is only the default for the user and the judge. If it is
    `relayed` as well, that agent can reach `model` too, and chooses the sampling of its own requests.
    """
    stored = read_config(config) if config is not None else {}
    named = zip(ROLES, (model, user_model, judge_model), strict=True)
    given = {role: overlay(stored.get(role, {}), fields_of(choice)) for role, choice in named}
    for role in ROLES if own_agent else ROLES[1:]:
        if _provider(given[role]) == "scripted":
            who = "An agent of your own" if role == "agent" else f"The {role}"
            raise InputError(f"{who} needs a real model; {given[role]['model']} can only play the agent.")

    real = [role for role in ROLES if _provider(given[role]) not in (None, "scripted")]
    if base_url is not None:
        if not real:
            raise InputError("A base URL needs a model to go with it, such as --model openai/NAME.")
        given[real[0]] = overlay(given[real[0]], {"base_url": base_url})

    if "agent" in real:
        given["user"], given["judge"] = (_following(given["agent"], given[role]) for role in ("user", "judge"))
    elif "user" in real and (own_agent or "judge" in real):
        given["judge"] = _following(given["user"], given["judge"])
    for role in ROLES:
        if given[role] and "model" not in given[role]:
            names, flag = ", ".join(given[role]), flag_prefix(role)
            raise InputError(f"The {role} has settings ({names}) but no model. Name one with {flag}model.")
    if own_agent:
        sampling = {name: value for name, value in given["agent"].items() if name not in _ENDPOINT + _OF_THE_MODEL}
        for role, choice in (("user", user_model), ("judge", judge_model)):
            if choice is None and role not in stored and isinstance(model, ModelSettings):
                given[role] = sampling | given[role]
        given["agent"] = {name: it for name, it in given["agent"].items() if relayed and name not in _SAMPLING}
    else:
        given["agent"] = given["agent"] or {"model": DEFAULT_AGENT}

    def settle(role: Role) -> ModelSettings | None:
        fields = given[role]
        if paper and _provider(fields) not in (None, "scripted") and not (own_agent and role == "agent"):
            return _under_protocol(fields, PAPER_SAMPLING[role])
        return ModelSettings(**fields) if fields else None

    return Roles(settle("agent"), settle("user"), settle("judge"))


def _under_protocol(fields: Json, sampling: Json) -> ModelSettings:
    """Fill the sampling settings that the user left open with the protocol's, or the nearest that the model takes."""
    asked = {name: value for name, value in sampling.items() if name not in fields} | fields.get("protocol", {})
    settings = ModelSettings(**asked | fields | {"protocol": asked})
    nearest = nearest_sampling(settings)
    return settings.model_copy(update={name: nearest[name] for name in nearest.keys() & asked.keys()})


def overlay(lower: Json, upper: Json) -> Json:
    """Merge two sets of a model's settings, with `upper` winning.

    If `upper` names another model or endpoint, the settings that belonged to the old one, such as its key, are dropped.
    """
    stale: tuple[str, ...] = ()
    if "model" in lower and upper.get("model", lower["model"]) != lower["model"]:
        stale += _OF_THE_MODEL
        if _provider(upper) != _provider(lower):
            stale += (*_ENDPOINT, "extra_body")
    if lower.get("base_url") and upper.get("base_url") and not _same_origin(lower["base_url"], upper["base_url"]):
        stale += CREDENTIAL_FIELDS
    if upper.get("api_key_env"):
        stale += ("api_key", "azure_credential")
    return {name: value for name, value in lower.items() if name not in stale} | upper


def _following(leader: Json, own: Json) -> Json:
    """Fill in a role's missing model and endpoint settings from the `leader` role's. Sampling is never shared."""
    shared = {
        name: leader[name] for name in ("model", "timeout", "retries", *_ENDPOINT, *_OF_THE_MODEL) if name in leader
    }
    if own.get("base_url") and not _same_origin(own["base_url"], leader.get("base_url") or ""):
        shared = {name: value for name, value in shared.items() if name not in _ENDPOINT + SERVER_FIELDS}
    return overlay(shared, own)


def fields_of(choice: str | ModelSettings | None) -> Json:
    if choice is None:
        return {}
    settings = choice if isinstance(choice, ModelSettings) else ModelSettings(choice)
    return {name: value for name, value in settings if name in settings.model_fields_set and value is not None}


def _provider(fields: Json) -> str | None:
    return ModelSettings(fields["model"]).provider if "model" in fields else None


def _same_origin(first: str, second: str) -> bool:
    return str(first).split("/")[:3] == str(second).split("/")[:3]
