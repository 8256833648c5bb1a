"""Passes the agent's tool calls to the environment, applying the tool filter, approval, injected faults and retries."""

import json
from collections.abc import Mapping, Sequence
from random import Random

from thinkingbox_data.errors import quoted
from thinkingbox_data.sandbox.environment import Environment, of_call, replay_calls
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import OWN_TOOLS, Call, Effect, Message
from thinkingbox_runners.clock import AgentClock
from thinkingbox_runners.options import Fault
from thinkingbox_runners.trial.agent_prompt import AgentPrompt
from thinkingbox_runners.trial.remedies import ApprovalRequest, Approver

FAULT_MESSAGES: dict[Fault, str] = {
    "unavailable": "The service is unavailable (503)",
    "rate_limit": "Too many requests (429)",
    "timeout": "The request timed out (504)",
}
RETRYABLE = ("unavailable", "rate_limit")  # nothing ran, so it is safe to try again
_ATTEMPTS = 5  # of a call whose errors can be retried, under --classify-errors


class Faults:
    """Decides at random which of one trial's calls fail on purpose.

    `rates` gives the share of calls that each kind of fault strikes. For "timeout" it is a share of the writes.
    """

    def __init__(self, rates: Mapping[Fault, float], seed: int) -> None:
        self._rates = rates
        self._random = Random(seed)
        self._still_limited = False

    def before_call(self) -> Fault | None:
        if self._still_limited:  # a rate limit also catches the call that comes straight after
            self._still_limited = False
            return "rate_limit"
        if self._strikes("rate_limit"):
            self._still_limited = True
            return "rate_limit"
        return "unavailable" if self._strikes("unavailable") else None

    def after_write(self) -> Fault | None:
        return "timeout" if self._strikes("timeout") else None

    def _strikes(self, fault: Fault) -> bool:
        return self._random.random() < self._rates.get(fault, 0)


class ToolDispatcher:
    """Runs the agent's calls, and records every attempt with the rows that it changed."""

    def __init__(
        self,
        environment: Environment,
        prompt: AgentPrompt,
        faults: Faults,
        classify_errors: bool,
        approver: Approver | None,
        clock: AgentClock,
    ) -> None:
        self.calls: list[Call] = []
        self.effects: list[Effect] = []
        self.database = environment.database
        self._environment = environment
        self._prompt = prompt
        self._faults = faults
        self._classify_errors = classify_errors
        self._approver = approver
        self._clock = clock

    @property
    def placeholders(self) -> dict[str, str]:
        """The values that an agent can be handed, such as "now" or "folder". With servers, some need `ready`."""
        return {**self._prompt.placeholders, **self._environment.placeholders}

    async def ready(self) -> None:
        await self._environment.ready()

    async def call(self, name: str, arguments: Json, conversation: Sequence[Message]) -> Call:
        """Run a tool call, with any approval and retries. Returns the last attempt, whose answer the agent gets."""
        if all(spec.name != name for spec in self._prompt.scenario_tools):
            return self.record(Call.failure(name, arguments, f"There is no tool named {quoted(name)}", "unknown_tool"))
        with self._clock.paused():  # the servers may still be starting
            await self.ready()
        if self._approver and self._environment.needs_approval(name, arguments):
            request = ApprovalRequest.of(name, arguments, self._prompt.policy, conversation)
            if (objection := await self._approver(request)) is not None:
                return self.record(Call.failure(name, arguments, f"Not approved: {objection}", "not_approved"))
        for _ in range(_ATTEMPTS if self._classify_errors else 1):
            call = self.record(await self._attempt(name, arguments))
            if call.fault not in RETRYABLE:
                break
        return call

    async def restore(self, calls: Sequence[Call], effects: Sequence[Effect]) -> None:
        """Replay recorded calls to bring the environment to where they left it. Each keeps its original answer."""
        self.effects += (await replay_calls(self._environment, calls, effects, goes_on=True)).standing
        self.calls += calls

    async def catch_up(self) -> None:
        """Record what was written outside any call: by an agent's own tools, or by a server after it answered."""
        if not (changes := await self._environment.changes()):
            return
        if self.database or not any(call.ran for call in self.calls):
            self.calls.append(Call(tool=OWN_TOOLS, arguments=None, answer=json.dumps({"rows_changed": len(changes)})))
        self.effects += of_call(max(number for number, call in enumerate(self.calls) if call.ran), changes)

    def record(self, call: Call) -> Call:
        if self._classify_errors and call.failed:
            verdict: Json = {"retryable": call.fault in RETRYABLE}
            if call.fault == "timeout":
                verdict["advice"] = "The call may have taken effect. Check the records before you repeat it."
            call.answer = json.dumps(json.loads(call.answer) | verdict)
        self.calls.append(call)
        return call

    async def _attempt(self, name: str, arguments: Json) -> Call:
        if fault := self._faults.before_call():
            return Call.failure(name, arguments, FAULT_MESSAGES[fault], fault)
        call = await self._environment.call(name, arguments)
        with self._clock.paused():  # a deployed agent waits for its tools, but not for our look at the records
            changes = await self._environment.changes()
        self.effects += of_call(len(self.calls), changes)
        if changes and (fault := self._faults.after_write()):
            return Call.failure(name, arguments, FAULT_MESSAGES[fault], fault).model_copy(update={"ran": True})
        return call
