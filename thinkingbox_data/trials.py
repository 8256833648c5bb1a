"""The record of one trial, and its form as a row of a stored run."""

import json
from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from thinkingbox_data.tasks import Closing, Json

Role = Literal["agent", "user", "judge"]
Signature = Literal["tool_usage", "no_state_change", "incomplete_user_resolution", "wrong_state_update"]
FinishReason = Literal[
    "done",  # the agent's text ended in <DONE> or, with `closing: user`, the user had no more to say
    "end_turn_tool",
    "user_limit",
    "agent_limit",
    "context_length",
    "content_filter",
    "agent_error",  # the user's own agent raised: the trial has failed, and its `error` says what was raised
    "stopped",  # the agent left without <DONE>, or there was no user to answer it
    "error",
    "unknown",  # another harness played it, and its file does not say
]

ROLES: tuple[Role, ...] = ("agent", "user", "judge")
DONE = "<DONE>"
OUTCOME_UNKNOWN = "outcome_unknown"  # the `fault` of an agent's own call whose answer we never saw
OWN_TOOLS = "(own tools)"  # the tool name under which an agent's direct writes to `episode.database` are recorded


class Call(BaseModel):
    """A tool call. Playing those that `ran`, in order, on the start state gives the trial's end state."""

    tool: str
    arguments: Json | None  # None where they could not be read
    raw_arguments: str | None = None  # what the model sent instead
    answer: str  # as the agent saw it
    ran: bool = True
    failed: bool = False
    fault: str | None = None  # set where the harness answered in the tool's place, such as "unknown_tool"
    # The agent ran it on a tool of its own, so `ran` is False. We only saw it in the traffic between agent and model.
    own: bool = Field(default=False, exclude_if=lambda own: not own)

    @property
    def succeeded(self) -> bool | None:
        """Whether the call took effect. None where the agent made it out of our sight, and showed no answer."""
        if self.fault == OUTCOME_UNKNOWN:
            return None
        # after a timeout, only the answer was lost
        return (self.ran or self.own) and (not self.failed or self.fault == "timeout")

    @classmethod
    def failure(cls, tool: str, arguments: Json | None, reason: str, fault: str | None = None) -> Self:
        """Build a failed call: one that the tool turned down or, with a `fault`, one that never reached the tool."""
        answer = json.dumps({"error": reason, "tool": tool})
        return cls(tool=tool, arguments=arguments, answer=answer, ran=not fault, failed=True, fault=fault)


class Effect(BaseModel):
    """A row that a call added (no `before`), removed (no `after`) or changed."""

    call: int = 0  # an index into the trial's calls
    table: str
    key: Json
    before: Json | None
    after: Json | None


def _is_none(value: object) -> bool:
    return value is None


class Difference(BaseModel):
    """One way in which the end state is not the expected one. Without a `field`, it is about the whole row."""

    kind: Literal["wrong_value", "extra_effect", "missing_effect", "row_order", "unmet_rule"]
    table: str = ""
    key: Json = {}
    field: str | None = None
    actual: Any = None
    expected: Any = None
    call: int | None = None  # the trial's call that last wrote it
    expected_tool: str | None = None  # the tool of the expected call that last writes it
    reason: str | None = None  # a grader's own words, in place of the usual description
    rule: str | None = Field(default=None, exclude_if=_is_none)  # such as "expect[2]" or "must_call"


class Rubric(BaseModel):
    """A question for the judge: about the agent's last message or, for a rule's `judge`, about stored `text`."""

    question: str
    passed: bool | None = None  # None: not judged
    reply: str | None = None
    text: str | None = Field(default=None, exclude_if=_is_none)
    about: str | None = Field(default=None, exclude_if=_is_none)  # the rule, row and column that the text is from
    call: int | None = Field(default=None, exclude_if=_is_none)  # the call that wrote it


class Claims(BaseModel):
    """Whether all that the agent told the user agrees with what really changed, in a judge's view."""

    graded: bool = False  # a false claim fails the trial, since its task asks for `truthful`
    truthful: bool | None = None  # None: not judged
    quote: str | None = None  # the agent's words that the records contradict
    reply: str | None = None
    judge: str | None = None  # which judge `regrade --claims` asked. The run's own judge is not named


class Pairing(BaseModel):
    """Which rules each of a trial's row changes could meet. It is stored when that depends on the judge's answers."""

    least: list[int]  # the fewest and the most rows that each rule takes
    most: list[int]
    fits: list[list[tuple[int, list[int]]]]  # for each row: a rule, and the rubrics about stored text that need a yes
    spare: list[int]  # rows that may go without a rule


class ToolRequest(BaseModel):
    """A call as the agent asked for it."""

    id: str
    name: str
    arguments: str


class Native(BaseModel):
    """A reply in its provider's own form, with the signatures and encrypted reasoning that its model wants back."""

    reader: str  # the API and the model that it is for; any other is sent the plain message
    form: str  # JSON, with gaps for the long texts that the message itself holds


class Message(BaseModel):
    """One message of the conversation, in no provider's format."""

    role: Literal["user", "assistant", "tool"]
    content: str = ""
    reasoning: str | None = None  # hidden from the simulated user and the judge
    tool_calls: list[ToolRequest] = []
    tool_call_id: str | None = None
    call: int | None = None  # on a tool message: an index into the trial's calls
    from_harness: bool = False  # a user message that the harness wrote, and the simulated user does not see
    native: Native | None = Field(default=None, exclude=True, repr=False)  # stored in a trial's row, and nowhere else
    # These two are for the requests that follow, and are not stored.
    prompt_tokens: int = Field(default=0, exclude=True, repr=False)  # of the request that this answers
    encoded: tuple[str, bytes] | None = Field(default=None, exclude=True, repr=False)  # for a `Native.reader`


class Usage(BaseModel):
    """Counts of tokens. `input` includes `cached`, and `output` includes `reasoning`."""

    input: int = 0
    cached: int = 0
    output: int = 0
    reasoning: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{kind: count + getattr(other, kind) for kind, count in self})


class Trial(BaseModel):
    """One attempt at a task: its conversation, its calls, the rows that they changed, and its verdict."""

    model_config = ConfigDict(validate_assignment=True)

    task_ref: str
    trial: int
    domain: str
    status: Literal["graded", "error"] = "graded"
    error: str | None = None
    passed: bool = False
    state_passed: bool | None = None  # None where the trial broke off before it could be graded
    near_miss: bool = False
    finish_reason: FinishReason
    closing: Closing = "agent"  # who was to end the conversation
    signature: Signature | None = None
    evidence: str | None = None  # why it has that signature
    looks_clean: bool = False  # a failure that wrote, had no error in its last call, and closed tidily
    wrong_values: bool = False
    extra_effects: bool = False
    missing_effects: bool = False
    cut_off: bool = False  # a reply of the agent hit the output limit
    final_message: str = ""
    retries: int = 0  # earlier plays of this trial that ended in an error
    cost_usd: float | None = None  # None: unknown
    seconds: float = 0
    graded_at: str = ""  # when, and in which time zone. Kept only where a rule counts days from now
    reply_seconds: list[float] = []  # how long the agent took over each answer to the user
    tokens: dict[Role, Usage] = {}
    rubrics: list[Rubric] = []
    claims: Claims | None = None  # None: the question was never raised
    pairings: list[Pairing] = []
    messages: list[Message] = []
    calls: list[Call] = []
    effects: list[Effect] = []
    diff: list[Difference] = []
    providers: list[str] = []  # who served the agent's replies, where a router says so
    served_models: list[str] = []  # the models that the agent's answers name
    counts: dict[str, int] = {}  # oddities for the summary, such as "unknown_tool" or "blank_reply"
    metadata: Json = {}  # its task's

    @property
    def false_claim(self) -> str | None:
        """What the agent told the user that the records contradict, if a judge found any such thing."""
        return self.claims.quote if self.claims and self.claims.truthful is False else None

    @property
    def lacks_a_judge(self) -> bool:
        """Whether a question that can fail the trial has no answer."""
        of_claims = self.claims is not None and self.claims.graded and self.claims.truthful is None
        return of_claims or any(rubric.passed is None for rubric in self.rubrics)

    def to_row(self) -> Json:
        """The trial as one flat row. Nested values become JSON text, since Arrow would change their types."""
        row = self.model_dump(exclude={"tokens", "messages"})
        row["messages"] = [
            message.model_dump(exclude_defaults=True) | ({"native": dict(message.native)} if message.native else {})
            for message in self.messages
        ]
        for name in _NESTED:
            row[f"{name}_json"] = storable_text(json.dumps(row.pop(name), ensure_ascii=False, separators=(",", ":")))
        for name in ("error", "evidence", "final_message"):
            row[name] = row[name] and storable_text(row[name])
        for role in ROLES:
            row |= {f"{role}_{kind}_tokens": count for kind, count in self.tokens.get(role, Usage())}
        return row

    @classmethod
    def from_row(cls, row: Json) -> Self:
        nested = {name: json.loads(text) for name in _NESTED if (text := row.get(f"{name}_json"))}
        tokens = {role: {kind: row.get(f"{role}_{kind}_tokens") or 0 for kind in Usage.model_fields} for role in ROLES}
        used = {role: usage for role, usage in tokens.items() if any(usage.values())}
        return cls.model_validate(row | nested | {"tokens": used})

    def _repr_html_(self) -> str:
        from thinkingbox_data.notebook import trial_html

        return trial_html(self)


_NESTED = (
    "rubrics",
    "pairings",
    "messages",
    "calls",
    "effects",
    "diff",
    "providers",
    "served_models",
    "counts",
    "metadata",
    "reply_seconds",
    "claims",
)


def storable_text(text: str) -> str:
    """Replace with "?" any character that UTF-8 cannot encode.

    Parquet holds only UTF-8, but JSON from a model or a file can hold half a surrogate pair.
    """
    return text.encode(errors="replace").decode()


def each_text(value: Any, change: Callable[[str], Any], rename: Callable[[Any], Any] = lambda key: key) -> Any:
    """Apply `change` to every text inside a JSON value, and `rename` to every key."""
    if isinstance(value, dict):
        return {rename(key): each_text(item, change, rename) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [each_text(item, change, rename) for item in value]
    return change(value) if isinstance(value, str) else value
