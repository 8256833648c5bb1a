"""tau-bench and tau2-bench."""

from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, ConfigDict, Field

from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import FinishReason
from thinkingbox_loaders.foreign.attempts import Attempt, ResultsFile
from thinkingbox_loaders.foreign.harnesses.common import Amount, Reward, Saved, SavedFile, Trials, details, expectation

TAU, TAU2 = "tau-bench", "tau2-bench"

_BREAKDOWNS = ("infrastructure_error", "unexpected_error", "user_error")
_ENDINGS: dict[str, FinishReason] = {
    "user_stop": "done",
    "agent_stop": "done",
    "max_steps": "agent_limit",
    "timeout": "agent_limit",
    "too_many_errors": "agent_limit",
    "context_window_exceeded": "context_length",
    "agent_error": "agent_error",
}
_FAILED_CALL = ("Error:", "Unknown action")  # tau-bench has no other mark for one


class _Action(Saved):
    name: str
    arguments: Json = Field({}, validation_alias=AliasChoices("arguments", "kwargs"))
    requestor: str = "assistant"


class _Criteria(Saved):
    """What a task expects, in either benchmark."""

    actions: list[_Action] | None = None
    outputs: list[str] | None = Field(None, validation_alias=AliasChoices("outputs", "communicate_info"))
    nl_assertions: list[str] | None = None

    @property
    def metadata(self) -> Json:
        calls = [(action.name, action.arguments) for action in self.actions or [] if action.requestor != "user"]
        return expectation(calls, [*(f"say {text}" for text in self.outputs or []), *(self.nl_assertions or [])])


class _TauChecks(Saved):
    r_actions: float | None = None
    outputs: dict[str, bool] = {}

    def refusals(self) -> Iterator[str]:
        if self.r_actions == 0:
            yield "the database is not as expected"
        yield from (f"the agent never said {text}" for text, said in self.outputs.items() if not said)


class _Check(Saved):
    met: bool = Field(True, validation_alias=AliasChoices("met", "db_match", "action_match"))
    action: _Action | None = None
    env_assertion: Json = {}
    info: str = ""
    nl_assertion: str = ""


class _Tau2Checks(Saved):
    db_check: _Check | None = None
    env_assertions: list[_Check] | None = None
    action_checks: list[_Check] | None = None
    communicate_checks: list[_Check] | None = None
    nl_assertions: list[_Check] | None = None

    def refusals(self) -> Iterator[str]:
        def unmet(checks: list[_Check] | None) -> Iterator[_Check]:
            return (check for check in checks or [] if not check.met)

        if self.db_check and not self.db_check.met:
            yield "the database is not as expected"
        yield from (f"{it.env_assertion.get('func_name')} does not hold" for it in unmet(self.env_assertions))
        yield from (f"no call matches the expected {it.action.name}" for it in unmet(self.action_checks) if it.action)
        yield from (f"the agent never said {it.info}" for it in unmet(self.communicate_checks))
        yield from (f"its judge said no to: {it.nl_assertion}" for it in unmet(self.nl_assertions))


class _Result(Saved):
    task_id: str
    reward: Reward
    trial: Trials | None = None
    info: Json = {}
    traj: list[Any] = []


class _Player(Saved):
    llm: str | None = None


class _Environment(Saved):
    domain_name: str = ""


class _Info(Saved):
    num_trials: Trials | None = None
    agent_info: _Player = _Player()
    user_info: _Player = _Player()
    environment_info: _Environment = _Environment()


class _Task(Saved):
    id: str
    evaluation_criteria: Any = None


class _RewardInfo(Saved):
    model_config = ConfigDict(extra="allow")  # its checks

    reward: Reward


class _Simulation(Saved):
    task_id: str
    trial: Trials | None = None
    reward_info: _RewardInfo | None = None
    termination_reason: str | None = None
    agent_cost: Amount | None = None
    user_cost: Amount | None = None
    duration: Amount | None = None
    messages: list[Any] | None = None


class _Results(Saved):
    info: _Info
    tasks: list[_Task] = []
    simulations: list[_Simulation] = []


def read_tau(file: SavedFile) -> ResultsFile:
    """Read tau-bench's results. They name neither the model nor the domain, and give only the user's cost."""
    attempts = []
    for place, result in file.each_record(_Result, "result"):
        error = str(result.info["error"]) if "error" in result.info and not result.reward else None
        reward = result.reward if error is None else None
        attempts.append(Attempt(place, result.task_id, result.trial, reward, row=_tau_row(result, error)))
    return file.results(attempts)


def _tau_row(result: _Result, error: str | None) -> Json:
    # tau-bench checks a trial once its conversation has ended. One that it cut short has null here, and a reward of 0.
    graded = result.info.get("reward_info")
    if isinstance(graded, dict):
        evidence = _findings(TAU, _TauChecks.if_readable(graded.get("info")))
    else:
        evidence = f"{TAU} recorded no check of it" if "reward_info" in result.info else None
    return details(
        [entry | {"error": True} if _is_failed_call(entry) else entry for entry in result.traj],
        finish_reason="done" if graded else None,
        error=error,
        evidence=evidence,
        metadata=_Criteria.if_readable(result.info.get("task")).metadata,
    )


def _is_failed_call(entry: Any) -> bool:
    return (
        isinstance(entry, dict) and entry.get("role") == "tool" and str(entry.get("content")).startswith(_FAILED_CALL)
    )


def _findings(harness: str, checks: _TauChecks | _Tau2Checks) -> str | None:
    return f"{harness} found that {found}" if (found := "; ".join(checks.refusals())) else None


def read_tau2(file: SavedFile) -> ResultsFile:
    log = file.checked(_Results, file.only_record())
    placed = {f"simulation {number}": it for number, it in enumerate(log.simulations, start=1)} or {
        f"simulations/{path.name}": file.other_file(_Simulation, path)
        for path in sorted(file.path.parent.glob("simulations/*.json"))  # its layout for voice runs
    }
    agent, domain = log.info.agent_info.llm or "", log.info.environment_info.domain_name
    expected = {task.id: _Criteria.if_readable(task.evaluation_criteria).metadata for task in log.tasks}
    attempts = [_attempt(place, it, agent, domain, expected.get(it.task_id)) for place, it in placed.items()]
    results = file.results(attempts, log.info.num_trials, [task.id for task in log.tasks], benchmark=domain)
    if user := log.info.user_info.llm:
        results.info.models["user"] = {"model": user}
    return results


def _attempt(place: str, simulation: _Simulation, agent: str, domain: str, expected: Json | None) -> Attempt:
    ending, graded = simulation.termination_reason, simulation.reward_info
    reward = graded.reward if graded and ending not in _BREAKDOWNS else None
    row = details(
        simulation.messages or [],
        domain=domain,
        finish_reason=_ENDINGS.get(ending or ""),
        evidence=_findings(TAU2, _Tau2Checks.if_readable(graded and graded.model_extra)),
        metadata=expected,
        error=f"It was not graded (ending: {ending or 'not recorded'})" if reward is None else None,
        cost_usd=None if simulation.agent_cost is None else simulation.agent_cost + (simulation.user_cost or 0),
        seconds=simulation.duration,
    )
    return Attempt(place, simulation.task_id, simulation.trial, reward, agent, row)
