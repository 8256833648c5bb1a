"""The table of provider rules, against stand-ins that refuse what each provider refuses."""

import json
from dataclasses import replace

import pytest

import thinkingbox_data as tb
from support.api_rules import Refused, require
from support.apis import Says, error
from support.provider_rules import DEMANDS, vllm
from support.shared import OFFICIAL, needs_shared, official
from support.talk import TOOLS, talk
from thinkingbox_data.tasks import ToolSpec
from thinkingbox_data.trials import Message, ToolRequest
from thinkingbox_runners.models import rules
from thinkingbox_runners.models.base import PATHS, FatalEndpointError, Request
from thinkingbox_runners.models.clients import locate
from thinkingbox_runners.models.formats.answers import wire_for
from thinkingbox_runners.models.roles import resolve_roles
from thinkingbox_runners.models.settings import EFFORTS, ModelSettings

URL = "http://localhost:1/v1"
FILTERED = ToolSpec(name="get_items", input_schema={"type": "object", "properties": {"$filter": {}}})
# From some other model, as in a fork: its call id has marks that many refuse, and it has no signature.
HISTORY = [
    Message(role="user", content="Hello."),
    Message(role="assistant", tool_calls=[ToolRequest(id="functions.get_items:0", name="get_items", arguments="{}")]),
    Message(role="tool", tool_call_id="functions.get_items:0", content="[]"),
]


def check(settings, demands, request):
    wire = wire_for(settings, rules.rules_for(settings, with_tools=bool(request.tools)))
    body = json.loads(wire.body(replace(request, cache_key="k")))
    demands.check(PATHS[wire.rules.api].rpartition("/")[2], body)
    require(not demands.cache_key or body.get("prompt_cache_key") == "k", "it takes a cache key")


def check_protocol(model, demands):
    """It is sent nothing that it refuses, and no setting that it takes is changed."""
    roles = resolve_roles(model, paper=True)
    check(roles.agent, demands, Request("Policy.", HISTORY, [FILTERED], seed=1))
    for settings in (roles.user, roles.judge):
        check(settings, demands, Request("Judge.", HISTORY[:1]))
    free = demands.temperature == "any" or (demands.temperature != "1" and not demands.reasons_unasked)
    require((roles.user.temperature, roles.judge.temperature) == ((0.3, 0) if free else (1, 1)), "temperatures")
    if demands.effort_in != "budget_tokens":
        taken = [it for it in EFFORTS if not rules.nearest_sampling(ModelSettings(model.model, reasoning_effort=it))]
        require(taken == demands.efforts.split(), f"it takes {demands.efforts}, not {taken}")


def cases():
    for name, demands in DEMANDS.items():
        yield ModelSettings(name, base_url=URL), demands
    yield ModelSettings("vllm/a/m", tool_call_parser="hf"), vllm(one_call_flag=False)
    yield ModelSettings("openai/an-alias"), replace(DEMANDS["azure/my-deployment"], cache_key=True)
    yield ModelSettings("openai/kimi-k3", base_url="https://api.moonshot.ai/v1"), DEMANDS["moonshot/kimi-k3"]
    router = ModelSettings("openai/openai/gpt-6-astra", base_url="https://openrouter.ai/api/v1")
    yield router, DEMANDS["openrouter/openai/gpt-6-astra"]


CASES = list(cases())


@pytest.mark.parametrize(("model", "demands"), CASES, ids=[model.model for model, _ in CASES])
def test_the_protocol_asks_each_model_as_it_demands(model, demands):
    check_protocol(model, demands)


def test_no_row_can_be_left_out(monkeypatch):
    def is_missed(row):
        monkeypatch.setattr(rules, "TABLE", [other for other in table if other is not row])
        try:
            for model, demands in CASES:
                if row.fits({model.provider, *row.via}, model.name.lower(), model.parser):
                    check_protocol(model, demands)
        except Refused:
            return True
        return False

    table = rules.TABLE
    # The one that is left is about forks, and test_native.py has it.
    assert [row.rules for row in table if not is_missed(row)] == [{"binds_reasoning": True}]


@pytest.mark.parametrize(
    ("effort", "taken", "nearest"),
    [
        ("medium", "low high max", "high"),
        ("medium", "none high", "high"),
        ("minimal", "none high", "high"),
        ("max", "low medium xhigh", "xhigh"),
        ("none", "low high", "low"),
        ("medium", "", None),
    ],
)
def test_the_nearest_effort(effort, taken, nearest):
    assert rules.nearest_effort(effort, taken.split()) == nearest


def one_task_of_each_domain():
    tasks = sorted(official().tasks, key=lambda task: (len(task.expected_calls), not task.rubrics), reverse=True)
    return list({task.domain: task for task in tasks if task.expected_calls}.values())


@needs_shared
@pytest.mark.parametrize(
    ("model", "departure"),
    [
        ("anthropic/claude-opus-5-5", "user sampling: temperature 1.0 (paper: 0.3, which this model does not take)"),
        ("openai/gpt-6-astra", "judge sampling: temperature 1.0 (paper: 0.0, which this model does not take)"),
        ("moonshot/kimi-k3", "agent sampling: reasoning_effort high (paper: medium, which this model does not take)"),
        ("vllm/Qwen/Qwen3.8-27B", "user model is vllm/Qwen/Qwen3.8-27B, not gpt-5.4-mini"),
        ("gemini/gemini-3.8-flash", "user sampling: temperature 1.0 (paper: 0.3, which this model does not take)"),
        (
            "deepseek/deepseek-v4-pro",
            "agent sampling: reasoning_effort high (paper: medium, which this model does not take)",
        ),
    ],
)
def test_the_leaderboards_models_pass_a_task_of_each_domain(api, tmp_path, monkeypatch, model, departure):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "one-of-two")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "two-of-two")
    tasks, query = one_task_of_each_domain(), {"table": "tickets", "$filter": "status eq 'open'", "$top": 1}

    def perfect(request):
        """Knows only the spelling that its tools show."""
        if not request.get("tools"):
            return Says("Yes")
        shown, history = json.dumps(request["tools"]), json.dumps(request.get("messages") or request["input"])
        spelled = {name if f'"{name}"' in shown else name.replace("$", "_x24"): it for name, it in query.items()}
        task = next((task for task in tasks if json.dumps(task.query.strip())[1:-1] in history), None)
        calls = [("zendesk_get_items", spelled), *((it.tool, it.arguments) for it in task.expected_calls if task)]
        steps = [Says("Is that all?"), *(Says(None, [call]) for call in calls), Says("Done. <DONE>")]
        return replace(steps[history.count("Thought.")], thought="Thought.")

    api.demands = DEMANDS[model]
    api.will(perfect)
    options = {"task_refs": [task.task_ref for task in tasks], "trials": 1, "search": "bm25", "preflight": False}
    run = tb.run(OFFICIAL, model, base_url=api.url, protocol="paper", out=tmp_path, **options)

    trials = list(run.iter_trials())
    assert [(trial.passed, trial.counts) for trial in trials] == [(True, {})] * 5
    assert [(trial.calls[0].arguments, trial.calls[0].failed) for trial in trials] == [(query, False)] * 5
    assert departure in run.info.departures


def test_a_key_is_respelled_on_the_wire_alone(api):
    api.will(Says(None, [("get_items", {"_x24filter": "a"})]), Says("Done."))
    call = talk(api, "anthropic/m", tools=[FILTERED], turns=2).reply.message.tool_calls[0]
    assert json.loads(call.arguments) == {"$filter": "a"}
    assert api.bodies()[1]["messages"][1]["content"][0]["input"] == {"_x24filter": "a"}
    assert "$filter" not in json.dumps(api.bodies())


def test_a_typed_setting_is_sent_as_it_is_with_a_warning(api):
    settings = resolve_roles(ModelSettings("hf/GLM-5.3", reasoning_effort="medium"), base_url=api.url, paper=True).agent
    (warning,) = talk(api, settings).said
    assert api.bodies()[0]["reasoning_effort"] == "medium"
    assert "--reasoning-effort medium" in warning and "nearest that it takes is high" in warning


def test_a_seed_that_cannot_be_sent_is_warned_of(api):
    assert "takes no seed" in talk(api, "anthropic/m", seed=1).said[0]


def refusing(field, refusal, values=None):
    return lambda request: refusal if field in request and request[field] not in (values or ()) else Says("Hello.")


def under_protocol(api, role="agent", **typed):
    model = ModelSettings("openai/an-alias", base_url=api.url, **typed)
    return talk(api, getattr(resolve_roles(model, paper=True), role), role=role, turns=2)


NO_PARALLEL = error(400, "response_template parsing cannot guarantee parallel_tool_calls=False")
NO_MEDIUM = error(400, "reasoning_effort 'medium' is not supported. Supported values are: 'low', 'high', 'max'.")


@pytest.mark.parametrize(
    ("role", "endpoint", "adapted"),
    [
        ("agent", refusing("reasoning_effort", NO_MEDIUM, ["high"]), {"reasoning_effort": "high"}),
        ("agent", refusing("reasoning_effort", NO_MEDIUM), {"reasoning_effort": None}),
        (
            "agent",
            refusing("reasoning_effort", error(400, '"m" does not support thinking')),
            {"reasoning_effort": None},
        ),
        ("agent", refusing("parallel_tool_calls", NO_PARALLEL), {"parallel_tool_calls": None}),
        ("user", refusing("temperature", error(400, "invalid temperature: only 1 is allowed")), {"temperature": None}),
    ],
)
def test_a_model_without_a_row_teaches_us_what_it_refuses_of_the_protocol(api, role, endpoint, adapted):
    api.will(endpoint)
    record = under_protocol(api, role)
    assert (record.reply.message.content, record.provenance[role]["adapted"]) == ("Hello.", adapted)
    assert "refuses the protocol's" in record.said[-1]
    assert api.bodies()[-1].keys() == api.bodies()[-2].keys()  # it is learnt once


def test_what_was_typed_or_has_worked_is_never_given_up(api):
    api.will(refusing("reasoning_effort", NO_MEDIUM))
    with pytest.raises(FatalEndpointError, match="--drop-param reasoning_effort"):
        under_protocol(api, reasoning_effort="medium")
    api.will(Says("Hello."), NO_MEDIUM)
    with pytest.raises(FatalEndpointError, match="--drop-param reasoning_effort"):
        under_protocol(api)


def test_an_alias_behind_a_gateway_is_asked_in_the_form_that_it_names(api):
    api.will(refusing("max_tokens", error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")))
    assert not talk(api, max_tokens=9).said
    assert api.bodies()[-1]["max_completion_tokens"] == 9

    api.will(refusing("messages", error(400, "To use function tools, use /v1/responses.", param="reasoning_effort")))
    talk(api, "azure/an-alias", base_url=api.origin, api_version="2024-10-21", reasoning_effort="low")
    assert (api.seen[-1].path, api.bodies()[-1]["reasoning"]) == (
        "/openai/v1/responses?api-version=v1",
        {"effort": "low"},
    )

    refusal = error(400, "tools.0.custom.input_schema.properties: Property keys should match pattern")
    api.will(lambda request: refusal if "$filter" in str(request) else Says("Hello."))
    assert talk(api, tools=[*TOOLS, FILTERED]).reply.message.content == "Hello."


def test_a_gateway_that_wants_a_bearer_token_gets_one_and_never_both(api):
    api.will(error(401, "No auth credentials found"), Says("Hello."))
    talk(api, "anthropic/m", api_key="its-key")
    sent = [(seen.headers["x-api-key"], seen.headers["authorization"]) for seen in api.seen]
    assert sent == [("its-key", None), (None, "Bearer its-key")]


@pytest.mark.parametrize(
    ("prefix", "variable", "url"),
    [
        ("gemini", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
        ("gemini", "GOOGLE_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
        ("deepseek", "DEEPSEEK_API_KEY", "https://api.deepseek.com"),
        ("moonshot", "MOONSHOT_API_KEY", "https://api.moonshot.ai/v1"),
        ("mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1"),
        ("ollama", "OLLAMA_API_KEY", "http://localhost:11434/v1"),
    ],
)
def test_each_prefix_has_its_address_and_key(monkeypatch, prefix, variable, url):
    monkeypatch.setenv(variable, "its-key")
    assert locate(ModelSettings(f"{prefix}/m"), "--") == (url, "its-key", variable)


def test_ollama_is_found_by_its_own_variable(api, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{api.server_port}")
    talk(None, "ollama/m")
    assert api.seen[0].path == "/v1/chat/completions"
    for host, url in {"0.0.0.0": "127.0.0.1:11434", ":80": "127.0.0.1:80", "[::1]": "[::1]:11434"}.items():
        monkeypatch.setenv("OLLAMA_HOST", host)
        assert ModelSettings("ollama/m").url == f"http://{url}"
