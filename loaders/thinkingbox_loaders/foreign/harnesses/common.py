"""What the readers share: the file that they are given, checked values, and a trial's details in our columns."""

import json
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from thinkingbox_data.errors import InputError, explain, quoted, unknown
from thinkingbox_data.runs import RunInfo
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.foreign.attempts import Attempt, ResultsFile
from thinkingbox_loaders.foreign.harnesses.chat import read_chat
from thinkingbox_loaders.foreign.reading import Reading
from thinkingbox_loaders.foreign.texts import Records, read_json

Count = Annotated[int, Field(ge=0, le=10**12)]
Trials = Annotated[int, Field(ge=0, le=100_000)]
Amount = Annotated[float, Field(ge=0, le=1e12)]
Reward = Annotated[float | None, AfterValidator(lambda value: value if value is None or math.isfinite(value) else None)]


class Saved(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @classmethod
    def if_readable(cls, value: Any) -> Self:
        """Read details that are only shown. If they are not as expected they count as absent, and the score stands."""
        try:
            return cls.model_validate(value)
        except ValidationError:
            return cls()


SavedT = TypeVar("SavedT", bound=Saved)


@dataclass(frozen=True)
class SavedFile:
    """A file that a harness saved, with what the user has said about how to read it."""

    harness: str
    path: Path
    records: Records
    reading: Reading

    def checked(self, model: type[SavedT], value: Any, place: object = None) -> SavedT:
        """Validate a value. An error names its `place`, which by default is this file."""
        try:
            return model.model_validate(value)
        except ValidationError as error:
            raise InputError(f"{place or self.path} is not as {self.harness} saves it: {explain(error):.600}") from None

    def only_record(self) -> Any:
        if (count := len(self.records)) > 1:
            raise InputError(f"{self.path} holds {count:,} files of {self.harness}, joined. Give them one by one.")
        return self.records[0][1]

    def each_record(self, model: type[SavedT], noun: str = "row") -> Iterator[tuple[str, SavedT]]:
        """Validate each record, and yield it with its place, such as "row 3"."""
        for number, record in self.records:
            yield f"{noun} {number}", self.checked(model, record, f"{self.path}, {noun} {number},")

    def other_file(self, model: type[SavedT], path: Path) -> SavedT:
        """Read another file that the harness saved with this one."""
        return self.checked(model, read_json(path), path)

    def chosen_score(self, names: Collection[str]) -> str | None:
        """Which of the file's scores is the verdict. Where there are several, the user says."""
        if wanted := self.reading.score:
            if wanted not in names:
                raise InputError(f"{self.path}: {unknown('score', wanted, names)}")
            return wanted
        if len(names) > 1:
            raise InputError(
                f"{self.path} has several scores: {quoted(list(names))}. Choose one with --columns passed=NAME."
            )
        return next(iter(names), None)

    def results(
        self, attempts: list[Attempt], trials: int | None = None, task_refs: Sequence[str] = (), **settings: Any
    ) -> ResultsFile:
        """The file's attempts, with the trials and tasks that it planned and whichever `settings` it gives."""
        known = {"harness": self.harness} | {name: value for name, value in settings.items() if value}
        info = RunInfo(trials=trials or None, task_refs=list(task_refs), settings=known)
        return ResultsFile(self.path, attempts, info)


def details(chat: Sequence[Any] = (), **fields: Any) -> Json:
    """The columns of a `Trial` with these fields and this conversation."""
    messages, calls = read_chat(chat)
    texts = [message.content for message in messages if message.role == "assistant" and message.content.strip()]
    blank = {"task_ref": "", "trial": 0, "domain": "", "finish_reason": "unknown"}
    given = {name: value for name, value in fields.items() if value is not None}
    return Trial(**blank | given, messages=messages, calls=calls, final_message=texts[-1] if texts else "").to_row()


def expectation(calls: Iterable[tuple[str, Any]] = (), answers: Iterable[str] = ()) -> Json:
    """The metadata that says what a task expects: calls, as tools with their arguments, and things to be said."""
    written = [{"tool": tool, "arguments": json.dumps(arguments, ensure_ascii=False)} for tool, arguments in calls]
    parts = {"expected_calls": written, "expected_answers": list(answers)}
    return {name: part for name, part in parts.items() if part}
