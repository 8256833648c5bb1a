"""Writes a run as the JSON lines that the reference's `tb agg` reads."""

import json
from collections.abc import Iterator, Sequence

from thinkingbox_data.grading.signatures import describe
from thinkingbox_data.sandbox.limits import read_arguments
from thinkingbox_data.sandbox.store import Refusal
from thinkingbox_data.trials import Call, Message, ToolRequest, Trial, Usage
from thinkingbox_loaders.foreign.reference.records import (
    RUBRIC_FAILURE,
    THEIR_ENDINGS,
    Line,
    Metadata,
    ReferenceMessage,
    ReferenceVerdict,
    Tokens,
)
from thinkingbox_loaders.run import ImportedRun, Run


def reference_lines(run: Run) -> Iterator[str]:
    """Write each trial as a line of `tb infer` output. It is ASCII, since `tb agg` reads in the machine's encoding."""
    suite = None if isinstance(run, ImportedRun) and not run.has_suite else run.suite
    for trial in run.iter_trials():
        metadata = Metadata(
            repetition=trial.trial,
            execution_time=trial.seconds,
            tbx_domain=trial.domain,
            tbx_finish_reason=trial.finish_reason,
            tbx_scripted=run.info.scripted,
        )
        prompts = []
        if suite:
            metadata.scenario = suite.task(trial.task_ref).scenario_id
            prompts = [suite.prompts.system_instructions, suite.scenarios[metadata.scenario].policy]
        if errored := trial.status == "error":
            metadata.error = {"type": "Error", "message": trial.error or "", "tb": ""}
        line = Line(
            uid=trial.task_ref,
            messages=[
                *(ReferenceMessage(T="Text", role="system", content=text) for text in prompts if text),
                *entries(trial.messages, trial.calls),
            ],
            test_result=None if errored else _verdict(trial),
            usage=[_tokens(trial.tokens["agent"])] if "agent" in trial.tokens else [],
            metadata=metadata,
            is_system_error=errored,
        )
        if trial.finish_reason != "unknown":  # their format has no word for that
            line.finish_reason = THEIR_ENDINGS.get(trial.finish_reason, trial.finish_reason)
        yield json.dumps(line.model_dump(exclude_unset=True)) + "\n"


def _verdict(trial: Trial) -> ReferenceVerdict:
    if trial.passed:
        return ReferenceVerdict(result=True, reward=1, is_system_error=False)
    refused = [RUBRIC_FAILURE + rubric.question for rubric in trial.rubrics if rubric.passed is False]
    reasons = refused[:1] or ["The end state is not the expected one", *map(describe, trial.diff)]
    summary = trial.signature or "failed"
    return ReferenceVerdict(result=False, reward=0, is_system_error=False, tb="\n".join(reasons), line_content=summary)


def _tokens(usage: Usage) -> Tokens:
    return Tokens(
        input_tokens=usage.input,
        input_tokens_details={"cached_tokens": usage.cached},
        output_tokens=usage.output,
        output_tokens_details={"reasoning_tokens": usage.reasoning},
    )


def entries(messages: Sequence[Message], calls: Sequence[Call]) -> Iterator[ReferenceMessage]:
    for place, message in enumerate(messages):
        if message.role == "user":
            yield ReferenceMessage(T="Text", role="user", content=message.content)
        elif message.role == "tool":
            name = "" if message.call is None else calls[message.call].tool
            yield ReferenceMessage(T="ToolResponse", name=name, content=message.content, id=message.tool_call_id or "")
        else:
            answers = messages[place + 1 : place + 1 + len(message.tool_calls)]
            yield from _reply(message, [calls[answer.call] for answer in answers if answer.call is not None])


def _reply(message: Message, calls: list[Call]) -> Iterator[ReferenceMessage]:
    if message.reasoning:
        yield ReferenceMessage(T="Text", role="assistant", content=message.reasoning, metadata={"tag": "think"})
    if message.content or not message.tool_calls:
        yield ReferenceMessage(T="Text", role="assistant", content=message.content, metadata={"tag": "text"})
    if message.tool_calls:
        made = iter(calls)
        yield ReferenceMessage(
            T="ParallelToolCall", tool_calls=[_request(asked, next(made, None)) for asked in message.tool_calls]
        )


def _request(asked: ToolRequest, call: Call | None) -> ReferenceMessage:
    """Write a call as the reference does. One that reached no tool gets an `error` in its metadata."""
    try:
        arguments = (call.arguments or {}) if call else read_arguments(asked.arguments)
    except Refusal:
        arguments = {}
    error = call.answer if call and not call.ran else None
    return ReferenceMessage(T="ToolCall", name=asked.name, arguments=arguments, id=asked.id, metadata={"error": error})
