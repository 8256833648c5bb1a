"""The benchmark's own grader."""

from dataclasses import dataclass

from thinkingbox_data.grading.changes import Names
from thinkingbox_data.grading.near_miss import is_near_miss
from thinkingbox_data.grading.verdict import differences
from thinkingbox_data.sandbox.environment import DomainEnvironment, Environment
from thinkingbox_data.sandbox.sandbox import Sandbox
from thinkingbox_data.seams import Grader as Grader
from thinkingbox_data.seams import Verdict as Verdict
from thinkingbox_data.trials import Difference, Trial


@dataclass(frozen=True)
class ExactGrader:
    """Passes a trial whose database is the one that the expected calls leave."""

    expected: Sandbox
    ignored: Names | None = None

    async def grade(self, trial: Trial, environment: Environment) -> Verdict:
        assert isinstance(environment, DomainEnvironment)
        diff = differences(environment.sandbox, self.expected, trial.effects)
        if self.ignored:
            diff = [it for it in diff if not _is_ignored(it, self.ignored)]
        return Verdict(diff, near_miss=bool(diff) and is_near_miss(environment.sandbox, self.expected))


def _is_ignored(difference: Difference, ignored: Names) -> bool:
    table, column = difference.table, difference.field
    if column and ignored.paths_in(table, column):
        one, other = (ignored.rest_of(table, column, {column: it}) for it in (difference.actual, difference.expected))
        if one == other:
            return True
    return ignored.has(table, column)
