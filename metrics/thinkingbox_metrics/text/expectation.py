"""What a task expects, and what only its user knows: all that it takes to judge whether the task is fair."""

from collections.abc import Iterator
from textwrap import indent

from thinkingbox_data.errors import printable
from thinkingbox_data.grading.rules.model import rules_of
from thinkingbox_data.grading.wording import rules_text
from thinkingbox_data.tasks import Task
from thinkingbox_data.trials import Trial
from thinkingbox_metrics import flaky, phrases
from thinkingbox_metrics.text.partings import literal


def expectation_text(task: Task, played: Trial | None = None) -> str:
    """Describe what a task expects. `played` holds the expected calls with their effects, if they could be played."""
    sections = {
        "The user's request": task.query.strip(),
        "The user's private facts, which the agent learns only by asking": task.user_context.strip() or "(none)",
        "The user's replies": "\n".join(f"- {turn}" for turn in task.turns or ()),
        "Rules": "\n".join(rules_text(task)),
        "Expected calls": "\n".join(_calls(task, played)),
        "Rubrics, which the judge asks of what the agent said": "\n".join(f"- {question}" for question in task.rubrics),
    }
    parts = [f"{title}\n{indent(text, '  ')}" for title, text in sections.items() if text]
    return printable("\n\n".join([f"{phrases.one_line(task.task_ref)}: what is expected", *parts]))


def outcome_lines(task: Task) -> list[str]:
    """What the task expects, without the user's facts."""
    rules = rules_text(task)
    heading = ["Expected calls:"] if rules and task.expected_calls else []
    return [*rules, *heading, *_calls(task, None)]


def _calls(task: Task, played: Trial | None) -> Iterator[str]:
    effects = played.effects if played else []
    for at, call in enumerate(task.expected_calls):
        yield f"{at + 1:>2}. {call.tool} {literal(call.arguments)}{', which fails' * call.fails}"
        yield from (f"      {flaky.describe_write(effect)}" for effect in effects if effect.call == at)
    if not task.expected_calls and rules_of(task).grades_by_calls:
        yield "None: nothing may change."
