"""Grades row changes by `expect` or `any_of`. Every rule must be met, and every changed row allowed by a rule."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

from thinkingbox_data.grading.changes import Change, Graded, net_changes
from thinkingbox_data.grading.documents import column_of, dotted, value_at
from thinkingbox_data.grading.grader import Verdict
from thinkingbox_data.grading.pairing import can_pair, is_whole, pair
from thinkingbox_data.grading.rules.matchers import NO_SCOPE, Scope, Ways, as_text, days_from, in_words, shown, ways
from thinkingbox_data.grading.rules.model import Outcome, RowRule
from thinkingbox_data.trials import Difference, Effect, Pairing, Rubric

MAX_DIFFERENCES = 50  # an UPDATE with no WHERE would give one for each row of its table


@dataclass(frozen=True)
class _Question:
    question: str
    change: Change
    column: str
    text: str


def grade_rows(
    outcomes: Sequence[Outcome], effects: Sequence[Effect], graded: Graded, scope: Scope = NO_SCOPE
) -> Verdict:
    """Grade the effects against the outcome that fits them best.

    Questions for the judge are assumed to get a yes here, and are listed in the verdict to be asked later.
    """
    changes = [change for change in net_changes(effects) if not graded.ignored.has(change.table)]
    matches = [_Match(outcome, changes, graded, scope) for outcome in outcomes]
    if not (possible := [match for match in matches if match.holds(with_judge=True)]):
        _, nearest = min((match.explained() for match in matches), key=lambda explained: explained[0])
        return Verdict(abridged(nearest))
    if any(match.holds(with_judge=False) for match in possible):
        return Verdict()
    questions: dict[_Question, Rubric] = {}
    for asked, rubric in chain(*(match.rubrics() for match in possible)):
        questions.setdefault(asked, rubric)
    numbers = {asked: number for number, asked in enumerate(questions)}
    pairings = [pairing for match in possible for pairing in match.pairings(numbers)]
    return Verdict(questions=list(questions.values()), pairings=pairings)


def abridged(diff: list[Difference]) -> list[Difference]:
    """The first differences, and one more that counts the rest."""
    if len(diff) <= MAX_DIFFERENCES:
        return diff
    rest = diff[MAX_DIFFERENCES:]
    tables = ", ".join(dict.fromkeys(difference.table or "calls" for difference in rest))
    more = Difference(kind=rest[0].kind, rule=rest[0].rule, reason=f"{len(rest):,} more differences, in {tables}")
    return [*diff[:MAX_DIFFERENCES], more]


class _Match:
    """Compares one outcome's rules with the row changes. Both are referred to by their index."""

    def __init__(self, outcome: Outcome, changes: Sequence[Change], graded: Graded, scope: Scope) -> None:
        self._scope = scope
        self._outcome = outcome
        self._rules = outcome.rules
        self._changes = changes
        self._graded = graded
        self._alike: dict[tuple[str, str], list[int]] = defaultdict(list)
        for number, rule in enumerate(self._rules):
            self._alike[rule.table, rule.kind].append(number)
        self._bans = {row: ban for row, change in enumerate(changes) if (ban := self._ban(change))}
        self._fits = [[] if row in self._bans else self._fitting(change) for row, change in enumerate(changes)]

    def holds(self, with_judge: bool) -> bool:
        return can_pair(list(self.pairings()), lambda question: with_judge)

    def pairings(self, numbers: dict[_Question, int] | None = None) -> Iterator[Pairing]:
        """Yield the pairings to try.

        An optional rule for several rows gets either all of them or none, so there is one pairing for each choice.
        """
        fits = [
            [(rule, [numbers[question] if numbers else 0 for question in way]) for rule, way in row]
            for row in self._fits
        ]
        needy = {row for row, change in enumerate(self._changes) if self._graded.matters(change)} | self._bans.keys()
        spare = [row for row in range(len(fits)) if row not in needy]
        for counts in product(*(_counts(rule, len(fits)) for rule in self._rules)):
            least, most = [least for least, _ in counts], [most for _, most in counts]
            yield Pairing.model_construct(least=least, most=most, fits=fits, spare=spare)

    def rubrics(self) -> Iterator[tuple[_Question, Rubric]]:
        for rule, way in chain(*self._fits):
            for asked in way:
                about = f"{self._rules[rule].name}: {asked.change.name}.{asked.column}"
                call = asked.change.writer(asked.column)
                yield asked, Rubric(question=asked.question, text=asked.text, about=about, call=call)

    def _of_its_kind(self, change: Change) -> list[int]:
        return self._alike.get((change.table, change.kind), [])

    def _ban(self, change: Change) -> RowRule | None:
        """The rule with a count of 0 that forbids this change, if any. It overrides whatever other rules allow."""
        bans = (rule for number in self._of_its_kind(change) if (rule := self._rules[number]).most == 0)
        return next(
            (it for it in bans if (it.values or self._graded.matters(change)) and self._ways_to_fit(it, change)), None
        )

    def _fitting(self, change: Change) -> list[tuple[int, tuple[_Question, ...]]]:
        return [
            (number, way)
            for number in self._of_its_kind(change)
            for way in self._ways_to_fit(self._rules[number], change)
            if not self._strays(self._rules[number], change)
        ]

    def _ways_to_fit(self, rule: RowRule, change: Change) -> list[tuple[_Question, ...]]:
        """The ways in which a row meets the columns that a rule names. In a changed row, one must have changed."""
        if change.kind == "changed" and rule.values and not any(map(change.touches, rule.values)):
            return []
        found: list[tuple[_Question, ...]] = [()]
        for part, name, matcher in rule.matchers():
            if not (options := self._ways(change, part, name, matcher)):
                return []
            if options != [()]:
                text = as_text(value_at(change.before if part == "where" else change.after, name))
                asked = [tuple(_Question(question, change, name, text) for question in way) for way in options]
                found = [earlier + more for earlier in found for more in asked]
        return found

    def _ways(self, change: Change, part: str, name: str, matcher: Any) -> Ways:
        if part == "where":
            value = value_at(change.before, name)
        else:
            value = self._graded.ignored.rest_of(change.table, name, change.after or {})
        return ways(matcher, value, self._graded.type_of(change.table, name), self._scope)

    def _strays(self, rule: RowRule, change: Change) -> list[str]:
        """The columns, and parts of JSON values, that have changed though the rule does not name them."""
        strays = []
        for column in self._graded.columns(change) if change.kind == "changed" else ():
            if column in rule.values:
                continue
            named = tuple(f"{name}." for name in rule.values if column_of(name, change.row) == column)
            parts = [dotted(column, path) for path in self._graded.paths(change, column)] if named else [column]
            strays += [part for part in parts if not f"{part}.".startswith(named)]
        return strays

    def explained(self) -> tuple[tuple[int, int], list[Difference]]:
        """How far the changes are from this outcome, and the differences that say why.

        The distance counts the unmatched rules and rows first, and then the wrong columns.
        """
        return min(map(self._explained, self.pairings()), key=lambda explained: explained[0])

    def _explained(self, pairing: Pairing) -> tuple[tuple[int, int], list[Difference]]:
        held = pair(pairing, lambda question: True)
        assert not is_whole(pairing, held)
        settled = set(chain(*held, pairing.spare))
        left = dict.fromkeys(row for row in range(len(self._changes)) if row not in settled)
        # A row that was left over is blamed on the rule that it comes nearest to, of those that have room for it.
        near = sorted(
            (len(held[number]) >= pairing.least[number], len(faults), row, number)
            for row in left
            for number in self._of_its_kind(self._changes[row])
            if row not in self._bans and len(held[number]) < pairing.most[number]
            if (faults := self._faults(self._rules[number], self._changes[row]))
        )
        wrong = []
        for *_, row, number in near:
            if row in left and len(held[number]) < pairing.most[number]:
                del left[row]
                held[number].append(row)
                wrong += [
                    self._wrong_column(self._rules[number], self._changes[row], column)
                    for column in self._faults(self._rules[number], self._changes[row])
                ]
        short = zip(self._rules, held, pairing.least, strict=True)
        missing = [_missing(rule, len(rows)) for rule, rows, least in short if len(rows) < least]
        extra = [difference for row in left for difference in self._extra(row)]
        return (len(missing) + len(left), len(wrong)), [*wrong, *missing, *extra]

    def _faults(self, rule: RowRule, change: Change) -> list[str]:
        """The columns that stop a row from meeting a rule. Empty if the rule's `where` does not select the row."""
        if not all(self._ways(change, "where", *asked) for asked in rule.where.items()):
            return []
        unmet = [name for name, matcher in rule.values.items() if not self._ways(change, "values", name, matcher)]
        return unmet + self._strays(rule, change)

    def _wrong_column(self, rule: RowRule, change: Change, name: str) -> Difference:
        old, new = value_at(change.before, name), value_at(change.row, name)
        start = f"{rule.name}: {change.name}.{name}"
        if name not in rule.values:
            reason = f"{start} went from {shown(old)} to {shown(new)}, but should have stayed as it was"
            return difference_in("extra_effect", rule.name, change, name, new, old, reason)
        wanted, found = rule.values[name], shown(new)
        if isinstance(wanted, dict) and "days_from_now" in wanted and (days := days_from(self._scope.times, new)):
            found += f" ({in_words({'days_from_now': days[0]})})"
        if change.kind == "added" or change.touches(name):
            reason = f"{start} is {found}, expected {in_words(wanted)}"
            return difference_in("wrong_value", rule.name, change, name, new, wanted, reason)
        reason = f"{start} is still {found}, expected {in_words(wanted)}"
        return difference_in("missing_effect", rule.name, change, name, new, wanted, reason)

    def _extra(self, row: int) -> Iterator[Difference]:
        change, rule = self._changes[row], self._bans.get(row)
        if rule is None and self._fits[row]:
            rule = self._rules[self._fits[row][0][0]]
        why = f"but {rule}" if rule and rule.most == 0 else "which is one row too many" if rule else ""
        yield from unwanted(change, self._graded, (rule or self._outcome).name, why or "which no rule allows")


def unwanted(change: Change, graded: Graded, rule: str, why: str, names: Sequence[str] = ()) -> Iterator[Difference]:
    """The differences for a change that should not have been made. `names` are the columns to blame, if not all."""
    before, after = change.before, change.after
    if before is None or after is None:
        reason = f"{rule}: {change.name} was {change.kind}, {why}"
        yield difference_in("extra_effect", rule, change, None, after, before, reason)
        return
    for name in names or graded.columns(change) or change.columns:
        old, new = value_at(before, name), value_at(after, name)
        reason = f"{rule}: {change.name}.{name} went from {shown(old)} to {shown(new)}, {why}"
        yield difference_in("extra_effect", rule, change, name, new, old, reason)


def _counts(rule: RowRule, rows: int) -> list[tuple[int, int]]:
    most = max(rows, rule.least) if rule.most is None else rule.most
    if not rule.optional:
        return [(rule.least, most)]
    return [(rule.least, most), (0, 0)] if rule.least > 1 else [(0, most)]


def _missing(rule: RowRule, found: int) -> Difference:
    key = {column: value for column, value in rule.where.items() if not isinstance(value, dict)}
    reason = f"{rule.name} is not met{f' ({found:,} found)' if found else ''}: {rule}"
    expected = rule.values or None
    return Difference(
        kind="missing_effect", rule=rule.name, table=rule.table, key=key, expected=expected, reason=reason
    )


def difference_in(
    kind: Any, rule: str, change: Change, column: str | None, actual: Any, expected: Any, reason: str
) -> Difference:
    """A difference in a changed row, blamed on the call that wrote the column unless the write is missing."""
    return Difference(
        kind=kind,
        rule=rule,
        table=change.table,
        key=change.key,
        field=column,
        actual=actual,
        expected=expected,
        call=None if kind == "missing_effect" else change.writer(column),
        reason=reason,
    )
