"""One task while its family writes it: the rows, what the user says and knows, and the right calls."""

from collections import defaultdict
from datetime import date, timedelta
from random import Random
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from thinkingbox_data.sandbox.rows import Row
from thinkingbox_data.tasks import Json, Scenario, Task
from thinkingbox_loaders.datasets.practice.people import FIRST_NAMES, LAST_NAMES, STREETS, TOWNS, Person, PostalAddress
from thinkingbox_loaders.datasets.records import json_cell

R = TypeVar("R", bound=Row)
T = TypeVar("T")

# Half the users say all that they know at once. The others keep most of it until they are asked.
_FORTHCOMING_SHARE = 0.5
_HELD_BACK_SHARE = 0.75


class Case:
    """One task while its family is writing it.

    Make every random choice through `random`, so that a seed always gives the same task.
    """

    def __init__(self, random: Random, today: date) -> None:
        self.random = random
        self.today = today
        self.is_refusal = False
        self.needs_user = False  # the agent has to ask for something
        self._forthcoming = random.random() < _FORTHCOMING_SHARE
        self._taken: set[str] = set()
        self._rows: defaultdict[str, list[Json]] = defaultdict(list)
        self._request: list[str] = []
        self._volunteered: list[str] = []
        self._context: list[str] = []
        self._calls: list[Json] = []

    def pick(self, *values: T) -> T:
        return self.random.choice(values)

    def day(self, offset: int) -> date:
        """The date `offset` days after the scenario's today. Use a negative offset for the past."""
        return self.today + timedelta(days=offset)

    def new_id(self, prefix: str = "", digits: int = 4) -> str:
        """An id that nothing else in this case has, such as ORD-4821."""
        while (name := f"{prefix}{self.random.randrange(10 ** (digits - 1), 10**digits)}") in self._taken:
            pass
        self._taken.add(name)
        return name

    def person(self) -> Person:
        """Draw a person who is not in this case yet."""
        while True:
            first, last = self.pick(*FIRST_NAMES), self.pick(*LAST_NAMES)
            if (email := f"{first}.{last}@example.com".lower()) not in self._taken:
                self._taken.add(email)
                return Person(first, last, email)

    def namesake(self, person: Person) -> Person:
        """Somebody else with the same name. Only the email tells them apart."""
        return Person(person.first_name, person.last_name, person.email.replace("@", "2@"))

    def address(self) -> PostalAddress:
        city, state, area = self.pick(*TOWNS)
        street = f"{self.random.randint(2, 980)} {self.pick(*STREETS)}"
        return PostalAddress(street, city, state, f"{area}{self.random.randint(1, 19):02}")

    def add(self, table: type[R], /, **columns: Any) -> R:
        """Put a row in the start state. Dates may be given as such, even for a column of text."""
        if strays := columns.keys() - table.model_fields.keys():
            raise TypeError(f"{table.__name__} has no column {', '.join(sorted(strays))}")
        values = to_jsonable_python(columns)
        row = table.model_validate(values)
        self._rows[table.__table__].append(values)
        return row

    def count(self, table: type[Row]) -> int:
        """How many rows this case has added to a table."""
        return len(self._rows.get(table.__table__, []))

    def user(self) -> Person:
        """Draw the person who writes in."""
        person = self.person()
        self._context.insert(0, f"You are {person.name} ({person.email}).")
        self.knows("for your email address", f"My email is {person.email}.", f"I'm {person.email}.")
        return person

    def asks(self, *wordings: str) -> None:
        """Add the user's request, in one of these wordings, picked at random."""
        self._request.append(self.pick(*wordings))

    def knows(self, question: str, *wordings: str) -> None:
        """Add a fact that the agent needs from the user, who either says it at once or waits to be asked.

        `question` follows the words "Only if asked", and the wordings are in the user's own voice.
        """
        answer = self.pick(*wordings)
        if self._forthcoming or self.random.random() >= _HELD_BACK_SHARE:
            self._volunteered.append(answer)
            self._context.append(f'If asked {question}, say again: "{answer}"')
        else:
            self.needs_user = True
            self._context.append(f'Only if asked {question}, say: "{answer}"')

    def behaves(self, instruction: str) -> None:
        """Tell the simulated user how to act, as in "You accept any fee." The agent never sees it."""
        self._context.append(instruction)

    def call(self, tool: str, /, **arguments: Any) -> None:
        """Add the next expected call, that is, the next one that the policy requires."""
        self._calls.append({"tool": tool, "parameters": to_jsonable_python(arguments)})

    def refuse(self) -> None:
        """Mark the request as one that the policy turns down. The user will ask once for an exception."""
        self.is_refusal = True
        self.behaves("If you are turned down, ask once for an exception. Then accept the answer and leave it there.")

    def task(self, task_ref: str, scenario: Scenario, labels: Json) -> Task:
        if not self._request:
            raise ValueError("the family never called case.asks()")
        for rows in self._rows.values():
            self.random.shuffle(rows)  # or the right row would always come first
        metadata = labels | {"is_refusal": self.is_refusal, "needs_user": self.needs_user}
        return Task(
            task_ref=task_ref,
            domain=scenario.domain,
            scenario_id=scenario.scenario_id,
            query=" ".join([*self._request, *self._volunteered]),
            user_context="\n".join(self._context),
            initial_state_patch_json=json_cell(self._rows),
            expected_tool_interactions_json=json_cell(self._calls, sort_keys=False),
            metadata_json=json_cell(to_jsonable_python(metadata, fallback=str)),
        )
