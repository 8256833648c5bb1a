"""Whatever may have bent a run's score, with its count and what helps. A healthy run has no notices."""

from collections.abc import Iterable, Iterator, Mapping

from thinkingbox_data.runs import RunInfo
from thinkingbox_data.server_advice import advice_by_problem, server_kind
from thinkingbox_data.trials import ROLES, Role
from thinkingbox_metrics.phrases import counted, errors_count, listed, percent
from thinkingbox_metrics.score_types import Notice, RunFacts, Scores

STRONGER_USER = "Give a stronger --user-model."

# Each completes "3 of 40 trials ...", and then says what helps. `_advice` fills in the braces.
_ENDINGS = {
    "context_length": (
        "overflowed the model's context, and were graded as they stood",
        "{short_context}",
    ),
    "content_filter": (
        "were stopped by the provider's content filter, and were graded as they stood",
        "Check the filter's settings at the provider.",
    ),
    "agent_limit": ("were stopped at the agent's limit", "Raise --max-steps, unless the agent is looping."),
    "agent_error": ("ended because the agent raised an exception", "`tbx show` prints it."),
}
WARNED_COUNTS = {
    "unparsed_tool_call": (
        "had a tool call that the server did not parse, so it never ran",
        "{unparsed_calls}",
    ),
    "cut_off_tool_call": ("had a tool call cut off at the output limit", "Raise --max-tokens."),
    "spoiled_null": (
        'had a call with the text "null" or "None" where a null belongs',
        "{parser} may have turned nulls into text. {unparsed_calls}",
    ),
    "think_tags": ("had reasoning inside the reply's text", "{unparsed_reasoning}"),
    "answer_in_reasoning": (
        "had a reply that was all reasoning, so the server may have taken the answer for reasoning",
        "{unparsed_reasoning}",
    ),
    "stray_end_token": (
        "had a reply that ended in a stray end-of-turn token",
        "Check the server's chat template and stop tokens.",
    ),
    "oversized_reply": ("had a reply so large that it was cut short", "The model may be looping: set --max-tokens."),
    "prompt_truncated": (
        "had a prompt of the agent that the server cut short",
        "{short_context}",
    ),
    "user_prompt_truncated": (
        "had a prompt of the simulated user that the server cut short",
        "The context of the --user-model is too short. {short_context}",
    ),
    "judge_prompt_truncated": (
        "had a prompt of the judge that the server cut short",
        "The context of the --judge-model is too short. {short_context}",
    ),
    "user_echo": (
        "had a simulated user that kept repeating the agent's words or its own opening, which can fail a good agent",
        STRONGER_USER,
    ),
    "user_cut_off": ("had a reply of the simulated user cut off at the output limit", "Raise --user-max-tokens."),
    "user_model_changed": ("had another model answer as the simulated user", "Pin the --user-model at the gateway."),
    "judge_model_changed": ("had another model answer as the judge", "Pin the --judge-model at the gateway."),
    "other_model_named": (
        "had a request of the agent that named another model, and went to --model all the same",
        "Hand the agent {{model}}.",
    ),
    "model_route_refused": (
        "had a request of the agent for a route that is not passed on, such as embeddings",
        "Give those calls an endpoint of their own.",
    ),
    "verdict_differs_on_replay": (
        "get another verdict when their calls are replayed here",
        "The file's verdicts count, and `tbx verify` lists those trials.",
    ),
    "needed_tool_left_out": ("lacked a tool that their task may need", "Check --allow-tools and --deny-tools."),
    "server_cut_short": (
        "had a server that did not exit when asked, so a change that it still held back was not seen",
        "Have it exit when its input closes, or on SIGTERM.",
    ),
    "oversized_request": ("sent a stand-in a body past its limit", "It was answered with 413, and only its size kept."),
}
_OWN_KEYS = {
    "cut_off": ("had a reply cut off at the output limit", "Raise --max-tokens."),
    "rubrics_not_judged": (
        "passed with rubrics not judged, so the scores may be too high",
        "Give --judge-model, here or to `tbx regrade`.",
    ),
}
# These say what kind of run it is, and each has a key of its own in the scores.
_STATES = ("scripted", "incomplete", "provisional")


def notices(scores: Scores) -> list[str]:
    """What a reader must know before trusting these scores. Show it first."""
    return [notice["message"] for notice in scores["notices"]]


def warnings_among(found: Iterable[Notice]) -> list[str]:
    return [notice["message"] for notice in found if notice["kind"] not in _STATES]


def find_notices(facts: RunFacts, trials_with: Mapping[str, int], info: RunInfo) -> list[Notice]:
    """Find whatever may have bent a run's scores.

    `trials_with` says in how many trials each of the run's `counts` is above zero.
    """
    return [*_state(facts, info), *_mishaps(facts, trials_with, info), *_mixtures(facts), *_unseen(trials_with, info)]


def _state(facts: RunFacts, info: RunInfo) -> Iterator[Notice]:
    if facts["scripted"]:
        message = "The agent is a script that reads the answers. These scores say nothing about any model."
        yield Notice(kind="scripted", trials=facts["played"], message=message)
    if not facts["played"]:
        message = "The run is incomplete: no trial has finished yet."
        yield Notice(kind="incomplete", trials=facts["unplayed"], message=message)
    elif not facts["complete"]:
        causes = {f"errored ({errors_count(info)})": facts["errored"], "unplayed": facts["unplayed"]}
        missing = ", ".join(f"{counted(count, 'trial')} {cause}" for cause, count in causes.items() if count)
        way_on = " The command that began the run plays them." if info.command else ""
        yield Notice(
            kind="incomplete", trials=sum(causes.values()), message=f"The run is incomplete: {missing}.{way_on}"
        )
    if estimate := facts["provisional"]:
        low, high = (percent(bound, 1) for bound in estimate["interval"])
        message = (
            f"Provisional: {estimate['rounds']} of {estimate['planned_rounds']} rounds give a pass@1 of "
            f"{percent(estimate['pass@1'], 1)}. The finished run is likely to score between {low} and {high}."
        )
        yield Notice(kind="provisional", trials=None, message=message)


def _mishaps(facts: RunFacts, trials_with: Mapping[str, int], info: RunInfo) -> Iterator[Notice]:
    own = {"cut_off": facts["cut_off"], "rubrics_not_judged": facts["rubrics_not_judged"]}
    for wordings, counts in ((_ENDINGS, facts["endings"]), (_OWN_KEYS, own), (WARNED_COUNTS, trials_with)):
        for kind, (what, advice) in wordings.items():
            # A script has no judge as a rule, and its scores are already marked as meaningless.
            if (trials := counts.get(kind)) and not (info.scripted and kind == "rubrics_not_judged"):
                times = facts["counts"].get(kind, trials)
                label = f"{kind}, {times:,} times" if times > trials else kind
                message = f"{trials:,} of {counted(facts['played'], 'trial')} {what} ({label})."
                # Our flags are of no help with a run of another harness.
                if "harness" not in info.settings:
                    message += f" {_advice(kind, advice, trials_with, info)}"
                yield Notice(kind=kind, trials=trials, message=message)


def _advice(kind: str, wording: str, trials_with: Mapping[str, int], info: RunInfo) -> str:
    """What helps, in the terms of the server behind the role that `kind` is about."""
    if kind == "agent_limit" and trials_with.get("user_echo"):
        return "Raise --max-steps, unless the simulated user kept the conversation going round."
    role: Role = next((role for role in ROLES if kind.startswith(f"{role}_")), "agent")
    server = server_kind(info.models.get(role, {}))
    return wording.format(parser=_parser(info), **advice_by_problem(server))


def _mixtures(facts: RunFacts) -> Iterator[Notice]:
    wordings = {
        "served_models": "Several models answered as the agent: {}. Pin one at the gateway, and use a new --out.",
        "providers": "Several providers served the agent, and they may differ: {}. Pin one with --extra-body.",
    }
    for kind, trials_by_name in (("served_models", facts["served_models"]), ("providers", facts["providers"])):
        if len(trials_by_name) > 1:
            shares = [f"{name} ({counted(trials, 'trial')})" for name, trials in trials_by_name.items()]
            yield Notice(kind=kind, trials=None, message=wordings[kind].format(listed(shares)))


def _unseen(trials_with: Mapping[str, int], info: RunInfo) -> Iterator[Notice]:
    """Where a team's own system reaches past what its scenario describes."""
    yield from (Notice(kind="not_watched", trials=None, message=f"Not watched in {spot}") for spot in info.blind_spots)
    if trials := trials_with.get("unlisted_route"):
        routes = sorted(name.partition(": ")[2] for name in trials_with if name.startswith("unlisted_route: "))
        message = f"In {counted(trials, 'trial')} a stand-in answered 404, having no route for {listed(routes)}."
        advice = "If the real service has one, add it under `services`."
        yield Notice(kind="unlisted_route", trials=trials, message=f"{message} {advice}")


def _parser(info: RunInfo) -> str:
    agent = info.models.get("agent", {})
    served = agent.get("served")
    name = agent.get("tool_call_parser") or (served.get("tool_call_parser") if isinstance(served, dict) else None)
    return f"The parser {name}" if name else "The server's tool-call parser"
