"""Grades what an agent did along the way, whatever the end state: `must_call`, `calls` and `never_writes`."""

from collections.abc import Iterator, Sequence

from thinkingbox_data.grading.changes import Change, Graded, Names
from thinkingbox_data.grading.documents import dotted, unpacked, value_at
from thinkingbox_data.grading.rules.matchers import NO_SCOPE, Scope, in_words, shown, ways
from thinkingbox_data.grading.rules.model import CallRule
from thinkingbox_data.grading.rules.rows import unwanted
from thinkingbox_data.trials import Call, Difference, Effect


def missed_calls(tools: Sequence[str], calls: Sequence[Call]) -> Iterator[Difference]:
    """Check that the tools were called successfully in this order. Yields a difference for the first that was not."""
    last = -1
    for tool in tools:
        made = [number for number, call in enumerate(calls) if call.tool == tool]
        worked = [number for number in made if calls[number].succeeded]
        if later := [number for number in worked if number > last]:
            last = later[0]
            continue
        if worked:
            problem = f"{tool} had to succeed after call {last + 1} ({calls[last].tool}), and did not"
        elif made:
            problem = f"{tool} never succeeded (call {made[-1] + 1} {_ending(calls[made[-1]])})"
        else:
            problem = f"{tool} was never called"
        yield Difference(kind="unmet_rule", rule="must_call", expected_tool=tool, reason=f"must_call: {problem}")
        return


def _ending(call: Call) -> str:
    return "showed no answer" if call.succeeded is None else "failed"


def miscounted_calls(rule: CallRule, calls: Sequence[Call], scope: Scope = NO_SCOPE) -> Iterator[Difference]:
    """A difference if too many or too few successful calls match the rule. Each rule counts by itself.

    A call whose outcome is unknown can be one too many, but cannot make up for a missing one.
    """

    def unmet(call: Call) -> list[str]:
        return [
            name for name, it in rule.arguments.items() if not ways(it, value_at(call.arguments, name), scope=scope)
        ]

    made = {number: call for number, call in enumerate(calls, start=1) if call.tool == rule.tool}
    possible = [number for number, call in made.items() if call.succeeded is not False and not unmet(call)]
    found = [number for number in possible if made[number].succeeded]
    if rule.most is not None and len(possible) > rule.most:
        problem = f"call {possible[rule.most]} ({rule.tool}) {'is one too many' if rule.most else 'is not allowed'}"
        reason = f"{rule.name}: {problem}, for the rule is that {rule}"
        yield Difference(kind="unmet_rule", rule=rule.name, call=possible[rule.most] - 1, reason=reason)
    elif len(found) < rule.least and (found or not rule.optional):
        reason = f"{rule.name} is not met{f' ({len(found):,} found)' if found else ''}: {rule}"
        if others := [number for number in reversed(made) if number not in found]:
            nearest = min(others, key=lambda number: len(unmet(made[number])))
            wrong = [
                f"{name} is {shown(value_at(made[nearest].arguments, name))}, expected {in_words(rule.arguments[name])}"
                for name in unmet(made[nearest])
            ]
            reason += (
                f". In call {nearest}, {'; '.join(wrong)}" if wrong else f". Call {nearest} {_ending(made[nearest])}"
            )
        yield Difference(kind="unmet_rule", rule=rule.name, expected_tool=rule.tool, reason=reason)


def forbidden_writes(rule: str, patterns: Sequence[str], effects: Sequence[Effect], of: Graded) -> Iterator[Difference]:
    """Yield a difference for each write to something that `never_writes` lists.

    Each effect is checked by itself, so a write counts even if it was undone later.
    """
    forbidden, graded = Names(patterns, of.tables), Graded(of.ignored, {}, of.tables)
    for effect in effects:
        change = Change([effect])
        if graded.matters(change) and (names := list(dict.fromkeys(_written(change, forbidden, graded)))):
            yield from unwanted(change, graded, rule, "which must never be written", names)


def _written(change: Change, forbidden: Names, graded: Graded) -> Iterator[str]:
    for column in graded.columns(change):
        if forbidden.has(change.table, column):
            yield column
        elif forbidden.paths_in(change.table, column):
            paths = graded.paths(change, column)
            yield from (dotted(column, it) for it in paths if forbidden.has_part(change.table, column, it))
            # A document that is replaced by a value of another kind loses its parts all at once.
            for row in filter(None, (change.before, change.after)):
                for name in (dotted(column, it) for it in paths if not forbidden.has_part(change.table, column, it)):
                    if forbidden.rest_of(change.table, name, row) != unpacked(value_at(row, name)):
                        yield name
