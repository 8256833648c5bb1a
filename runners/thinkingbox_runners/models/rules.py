"""What each endpoint and model demands of a request: one table, with a row for each.

The facts are from the makers' docs and SDKs, from vLLM's and Ollama's source, and from the tables of pydantic-ai and
LiteLLM. For a model that has no row, `failures/refusals.py` learns the same from the endpoint's first refusal.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from thinkingbox_data.tasks import Json
from thinkingbox_runners.models.base import Api
from thinkingbox_runners.models.providers import owner_of
from thinkingbox_runners.models.settings import EFFORTS, ModelSettings


@dataclass(frozen=True)
class ProviderRules:
    """How requests must be written for one model at one endpoint.

    The defaults fit a server that imitates Chat Completions, and of which we know nothing else.
    """

    api: Api = "chat"
    only_api: Api | None = None  # where every request must go, whatever the prefix says
    reasoning_tools_api: Api | None = None  # where a request must go that has tools, while the model reasons
    bearer_key: bool = True  # if False, the key goes in `x-api-key`

    limit_field: str = "max_tokens"  # this and the next are for Chat Completions, on which servers disagree
    seed_field: str | None = "seed"
    effort_field: Literal["usual", "reasoning", "budget_tokens"] = "usual"
    parallel_calls_field: bool = True  # it can be asked for one call at a time
    when_sampling: Json | None = None  # further fields, without which the temperature has no effect

    efforts: Sequence[str] = EFFORTS  # the efforts that it accepts and tells apart
    reasons_unasked: bool = False
    fixed_temperature: Literal["never", "while_reasoning", "always"] = "never"  # at 1; another is refused or ignored

    portable_keys: bool = False
    tool_names_start_with_a_letter: bool = False  # or with an underscore
    call_id: str = r"[!-~]{1,16384}"  # some gateways pack a thought signature into the id
    cache_marks: Literal["none", "prefix", "prefix_and_history"] = "none"
    cache_key_field: str | None = None  # requests with the same key go to the same cache
    binds_reasoning: bool = False  # its reasoning is refused under another system prompt or other tools
    # Placeholders that are sent where a message with calls has no reasoning from this model.
    filler_in_message: Json | None = None
    filler_in_call: Json | None = None

    def reasons(self, effort: str | None) -> bool:
        return self.reasons_unasked if effort is None else effort != "none"

    def nearest_temperature(self, temperature: float, effort: str | None) -> float:
        while_reasoning = self.fixed_temperature == "while_reasoning" and self.reasons(effort)
        return 1.0 if self.fixed_temperature == "always" or while_reasoning else temperature


class ProviderRow:
    """A row of the table: some `rules`, and the endpoints and models that they apply to.

    `via` lists provider prefixes, and companies that own a URL. `model` is a pattern to search for in the model's name,
    and `parser` is a tool-call parser. One that is left out matches everything.
    """

    def __init__(self, via: str = "", model: str = "", parser: str | None = None, **rules: Any) -> None:
        self.via, self.model, self.parser, self.rules = set(via.split()), model, parser, rules

    def fits(self, via: set[str | None], name: str, parser: str | None) -> bool:
        routed = not self.via or not self.via.isdisjoint(via)
        return routed and self.parser in (None, parser) and bool(re.search(self.model, name))


_LOW_TO_HIGH = ("low", "medium", "high")
_LOW_TO_MAX = (*_LOW_TO_HIGH, "xhigh", "max")
_NO_MEDIUM = ("low", "high", "max")
_OPENAI_MODEL = r"\b(gpt-(?!oss)\d|o[134]\b)"
_GPT_5_5_ON = r"\bgpt-(5\.([5-9]|\d\d)|[6-9])"
_OLDER_CLAUDE = r"claude-(3|4|\w+-4([.-][015])?(\b[^.-]|-\d{8}|-latest|$))"
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}

# Every row that fits applies, and a later one wins.
# fmt: off
TABLE = (
    # Endpoints
    ProviderRow("responses", api="responses"),
    ProviderRow("anthropic", api="messages", bearer_key=False, portable_keys=True, call_id=r"[a-zA-Z0-9_-]{1,256}",
        cache_marks="prefix_and_history"),
    ProviderRow("api.openai.com azure vllm", limit_field="max_completion_tokens"),
    ProviderRow("api.openai.com mistral", cache_key_field="prompt_cache_key"),
    ProviderRow("azure", _OPENAI_MODEL, cache_key_field="prompt_cache_key"),
    ProviderRow("azure", "stral|deepseek", limit_field="max_tokens"),
    ProviderRow("gemini", portable_keys=True, tool_names_start_with_a_letter=True, seed_field=None,
        filler_in_call=_UNSIGNED),
    ProviderRow("deepseek moonshot", filler_in_message={"reasoning_content": " "}),
    ProviderRow("mistral", seed_field="random_seed", call_id="[a-zA-Z0-9]{9}"),
    ProviderRow(parser="hf", parallel_calls_field=False),

    # OpenAI
    ProviderRow(model=_OPENAI_MODEL, limit_field="max_completion_tokens", call_id=r"[a-zA-Z0-9_-]{1,40}"),
    ProviderRow(model=r"\bgpt-[34]", efforts=()),
    ProviderRow(model=r"\bo[134]\b", efforts=_LOW_TO_HIGH, fixed_temperature="always"),
    ProviderRow(model=r"\bgpt-5(?!\.)", efforts=("minimal", *_LOW_TO_HIGH), fixed_temperature="always"),
    ProviderRow(model=r"\bgpt-5-chat", efforts=(), fixed_temperature="never"),
    ProviderRow(model=r"\bgpt-(5\.|[6-9])", efforts=("none", *_LOW_TO_MAX), fixed_temperature="while_reasoning"),
    ProviderRow(model=r"\bgpt-5\.[2-5]\b", efforts=("none", *_LOW_TO_HIGH, "xhigh")),
    ProviderRow(model=r"\bgpt-5\.1\b", efforts=("none", *_LOW_TO_HIGH)),
    ProviderRow(model=_GPT_5_5_ON, reasons_unasked=True),
    ProviderRow(model=r"\bgpt-5\.\d+-pro", efforts=("medium", "high", "xhigh"), fixed_temperature="always"),
    ProviderRow(model=r"\bgpt-5-pro", efforts=("high",)),
    ProviderRow(model=r"\bgpt-5\.\d+-chat", efforts=("medium",), fixed_temperature="always"),
    ProviderRow("openai azure", r"\b(gpt-5(\.\d+)?|o[13])-(pro|codex)", only_api="responses"),
    ProviderRow("openai azure", rf"\bgpt-5\.4|{_GPT_5_5_ON}", reasoning_tools_api="responses"),
    ProviderRow(model=r"\bgpt-6(\.\d+)?-astra|\bgpt-6\.\d+-sol", efforts=_LOW_TO_MAX),
    ProviderRow(model="gpt-oss", efforts=_LOW_TO_HIGH),

    # Anthropic
    ProviderRow(model="claude", portable_keys=True, call_id=r"[a-zA-Z0-9_-]{1,256}", efforts=("none", *_LOW_TO_MAX),
        fixed_temperature="always"),
    ProviderRow("openai azure", "claude", cache_marks="prefix"),  # a LiteLLM gateway breaks a mark on a tool's answer
    ProviderRow("openrouter", "claude", cache_marks="prefix_and_history"),
    ProviderRow(model=rf"claude-\w+-4[.-]6|{_OLDER_CLAUDE}", fixed_temperature="while_reasoning"),
    ProviderRow(model=r"claude-\w+-4[.-]6", efforts=("none", *_LOW_TO_HIGH, "max")),
    ProviderRow("anthropic", _OLDER_CLAUDE, effort_field="budget_tokens"),
    ProviderRow(model=r"claude-(fable|mythos|\w+-5[.-]5)", binds_reasoning=True),
    ProviderRow(model=r"claude-(fable|mythos|(opus|sonnet)-5[.-][56])", efforts=_LOW_TO_MAX),

    # Google
    ProviderRow(model="gemini", portable_keys=True, tool_names_start_with_a_letter=True),
    ProviderRow(model=r"gemini-(3\.5-flash-lite|3\.[6-9]|[4-9])", fixed_temperature="always"),
    ProviderRow(model=r"gemini-(3\.1-pro|3\.[7-9]|[4-9])", efforts=(*_LOW_TO_HIGH, "xhigh")),
    ProviderRow(model="gemini-3-pro", efforts=("low", "high")),
    ProviderRow("gemini", "gemma-4", efforts=("minimal", "high")),

    # Open weights, wherever they are served
    ProviderRow(model="kimi-k3", efforts=_NO_MEDIUM),
    ProviderRow("moonshot", r"kimi-k(2\.[5-9]|[3-9])", fixed_temperature="always"),
    ProviderRow(model="deepseek-(v4|flash|pro)", efforts=("none", *_NO_MEDIUM), reasons_unasked=True),
    ProviderRow("deepseek", fixed_temperature="while_reasoning"),
    ProviderRow(model=r"glm-5[.-]2", efforts=("none", "high", "max")),
    ProviderRow(model=r"glm-5[.-][3-9]\b", efforts=_NO_MEDIUM),
    ProviderRow(model="mistral-(medium|small)|magistral", efforts=("none", "high")),
    ProviderRow(model="mistral-large-(4|latest)", efforts=_LOW_TO_HIGH),
    ProviderRow(model=r"(mini|code|dev|pix)s?tral|mistral-(large-[23]|\w+-2[45]\d\d)", efforts=()),
    ProviderRow(model=r"qwen3\.8", efforts=("none", "low", "medium", "xhigh")),

    # Whatever the model: routers translate Chat Completions themselves, and transformers reads no effort.
    ProviderRow("openrouter hf", limit_field="max_tokens", only_api=None, reasoning_tools_api=None),
    ProviderRow("openrouter", effort_field="reasoning"),
    ProviderRow("transformers", efforts=(), when_sampling={"generation_config": '{"do_sample": true}'}),
)
# fmt: on


def rules_for(settings: ModelSettings, *, with_tools: bool = True) -> ProviderRules:
    owner = owner_of(settings.url or "")
    # `openai/` and `anthropic/` name an API that others offer too, so those two companies go by their hosts.
    via = {settings.provider, {"openai": "api.openai.com", "anthropic": "api.anthropic.com"}.get(owner or "", owner)}
    name = settings.model.partition("/")[2].lower().replace("_", "-")
    rules = ProviderRules()
    for row in TABLE:
        if row.fits(via, name, settings.parser):
            rules = replace(rules, **row.rules)
    if rules.only_api and rules.api == "chat":
        return replace(rules, api=rules.only_api)
    if with_tools and rules.reasoning_tools_api and rules.api == "chat" and rules.reasons(settings.reasoning_effort):
        return replace(rules, api=rules.reasoning_tools_api)
    return rules


def nearest_effort(effort: str, taken: Sequence[str]) -> str | None:
    """Choose the effort in `taken` that is nearest to `effort`, or None if there is none to choose.

    Of two that are equally near, the higher wins. "none" is never chosen for a request that asks for reasoning.
    """
    choices = [other for other in taken if other != "none" or effort == "none"]
    wanted = EFFORTS.index(effort)
    return min(choices, key=lambda other: abs(EFFORTS.index(other) - wanted - 0.25), default=None)


def nearest_sampling(settings: ModelSettings) -> Json:
    """For each sampling setting that the model cannot take, find the nearest that it can. None means leave it out."""
    rules, effort, temperature = rules_for(settings), settings.reasoning_effort, settings.temperature
    nearest = {
        "reasoning_effort": effort and nearest_effort(effort, rules.efforts),
        "temperature": None if temperature is None else rules.nearest_temperature(temperature, effort),
    }
    return {
        name: value
        for name, value in nearest.items()
        if value != getattr(settings, name) and name not in settings.drop_params
    }
